/* Files of named tensors. */
#include "extension.h"

static PyObject *load_entry(tn_archive *archive, const char *name)
{
    PyThreadState *thread = PyEval_SaveThread();
    tn_tensor *x = tn_archive_get(archive, name);
    PyEval_RestoreThread(thread);
    PyObject *tensor = wrap(x);
    return tensor ? Py_BuildValue("(NN)", text_object(name), tensor) : NULL;
}

/* `only` is the one tensor to load, or NULL for all. */
static PyObject *contents_of(tn_archive *archive, const char *only, bool with_tensors)
{
    PyObject *tensors = PyList_New(0), *metadata = PyList_New(0);
    int count = !with_tensors ? 0 : only ? 1 : tn_archive_count(archive);
    for (const char *key = NULL; metadata && (key = tn_archive_next_key(archive, key));)
        append(&metadata, Py_BuildValue("(NN)", text_object(key),
                                        text_object(tn_archive_metadata(archive, key))));
    for (int i = 0; metadata && tensors && i < count; i++)
        append(&tensors, load_entry(archive, only ? only : tn_archive_name_at(archive, i)));
    return Py_BuildValue("(sNN)", tn_archive_format(archive), tensors, metadata);
}

/* (path, with_tensors, name, dtype, delimiter, decimal mark, lines to skip): the format, and the
 * tensors and the metadata as lists of pairs. */
static PyObject *read_archive(PyObject *arguments)
{
    const char *path, *only;
    int with_tensors;
    tn_load_options options = {0};
    if (!parse(arguments, "ypzO&cci", &path, &with_tensors, &only, as_dtype, &options.table_dtype,
               &options.delimiter, &options.decimal_mark, &options.skip_lines))
        return NULL;
    tn_archive *archive;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_archive_open(path, &options, &archive);
    PyEval_RestoreThread(thread);
    if (status)
        return raise_status(status);
    PyObject *contents = contents_of(archive, only, with_tensors);
    tn_archive_free(archive);
    return contents;
}

static bool fill_archive(tn_archive *archive, PyObject *tensors, PyObject *metadata)
{
    tn_status status = TN_OK;
    const char *name, *value;
    tn_tensor *x;
    for (Py_ssize_t i = 0; !status && i < PyTuple_Size(tensors); i++) {
        if (!parse(PyTuple_GetItem(tensors, i), "sO&", &name, as_tensor, &x))
            return false;
        status = tn_archive_put(archive, name, x);
    }
    for (Py_ssize_t i = 0; !status && i < PyTuple_Size(metadata); i++) {
        if (!parse(PyTuple_GetItem(metadata, i), "ss", &name, &value))
            return false;
        status = tn_archive_set_metadata(archive, name, value);
    }
    return !status || raise_status(status);
}

/* (path, tensors and metadata as tuples of pairs, compress) */
static PyObject *write_archive(PyObject *arguments)
{
    const char *path;
    PyObject *tensors, *metadata, *result = NULL;
    int compress;
    if (!parse(arguments, "yO!O!p", &path, &PyTuple_Type, &tensors, &PyTuple_Type, &metadata,
               &compress))
        return NULL;
    tn_archive *archive = tn_archive_new();
    if (fill_archive(archive, tensors, metadata)) {
        PyThreadState *thread = PyEval_SaveThread();
        tn_status status = tn_archive_save(path, archive, &(tn_save_options){.compress = compress});
        PyEval_RestoreThread(thread);
        result = status_result(status);
    }
    tn_archive_free(archive);
    return result;
}

const function file_functions[] = {
    {"read_archive", read_archive}, {"write_archive", write_archive}, {0}};
