/* The locks of objects, which a child of fork renews as it meets them. */
#include "base/fork.h"

static unsigned generation; /* the forks between the first process and this one */
TN_FORK_SAFE_MUTEX(renewing);

static void count_fork(void)
{
    generation++;
}

__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

void tn_lock_init(tn_lock *lock)
{
    pthread_mutex_init(&lock->mutex, NULL);
    atomic_init(&lock->generation, generation);
}

bool tn_lock_take(tn_lock *lock)
{
    if (atomic_load(&lock->generation) != generation) {
        pthread_mutex_lock(&renewing);
        bool is_first = atomic_load(&lock->generation) != generation;
        bool abandoned = is_first && pthread_mutex_trylock(&lock->mutex) != 0;
        if (abandoned) {
            pthread_mutex_init(&lock->mutex, NULL);
            pthread_mutex_lock(&lock->mutex);
        }
        atomic_store(&lock->generation, generation);
        pthread_mutex_unlock(&renewing);
        if (is_first)
            return abandoned;
    }
    pthread_mutex_lock(&lock->mutex);
    return false;
}

void tn_lock_give_back(tn_lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}
