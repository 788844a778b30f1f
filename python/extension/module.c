/* The extension's entry point. */
#include <Python.h>

#include <tenon/tenon.h>

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._core", .m_size = -1};

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", tn_version()) < 0)
        Py_CLEAR(module);
    return module;
}
