/* Giving borrowed memory back to Python objects.
 *
 * The library ends a loan on any thread, perhaps under a lock of its own, where to wait for the GIL
 * or to run a destructor could deadlock. So a loan only joins a list, which is settled later. */
#include "extension.h"

#include <stdatomic.h>

static _Atomic(loan *) ended;
static atomic_bool call_is_pending; /* Python's queue of them is short, and others use it too */

static int settle_when_called(void *unused)
{
    (void)unused;
    atomic_store(&call_is_pending, false);
    settle_loans();
    return 0;
}

void end_loan(void *context)
{
    loan *own = context, *first = atomic_load(&ended);
    do
        own->next = first;
    while (!atomic_compare_exchange_weak(&ended, &first, own));
    /* The last holder may be another library's array, and no call into Tenon may follow. */
    if (Py_IsInitialized() && !atomic_exchange(&call_is_pending, true) &&
        Py_AddPendingCall(settle_when_called, NULL) < 0)
        atomic_store(&call_is_pending, false);
}

void settle_loans(void)
{
    /* One loan's owner may hold the next, to any depth. */
    static _Thread_local bool settling;
    if (!atomic_load_explicit(&ended, memory_order_relaxed) || settling)
        return;
    settling = true;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    for (loan *list = atomic_exchange(&ended, NULL); list;) {
        loan *own = list;
        list = own->next;
        own->give_back(own);
        if (!list)
            list = atomic_exchange(&ended, NULL);
    }
    PyErr_Restore(type, value, traceback);
    settling = false;
}
