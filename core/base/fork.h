/* Keeping locks usable in a child of fork. */
#ifndef TENON_BASE_FORK_H
#define TENON_BASE_FORK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Defines a mutex that a child finds free, though a thread that it lacks may have held it. What
 * the mutex guards must be sound at every moment. */
#define TN_FORK_SAFE_MUTEX(name) \
    static pthread_mutex_t name; \
    static void renew_##name(void) \
    { \
        pthread_mutex_init(&name, NULL); \
    } \
    __attribute__((constructor)) static void watch_##name(void) \
    { \
        pthread_atfork(NULL, NULL, renew_##name); \
    } \
    static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER

/* Some locks are taken before a fork instead, the last to be registered first. These priorities of
 * constructors put the inner ones before core/startup.c, which registers the outer ones. */
#define TN_FORK_POOLS 101
#define TN_FORK_TALLY 102

/* The lock of an object that a program makes. */
typedef struct tn_lock {
    pthread_mutex_t mutex;
    atomic_uint generation;
} tn_lock;

void tn_lock_init(tn_lock *lock);

/* Gives whether a thread that this child of fork lacks held it, and so left its work half done. */
bool tn_lock_take(tn_lock *lock);
void tn_lock_give_back(tn_lock *lock);

#endif
