// Uses what CentOS 7's libstdc++ and libgcc_s lack: the C++11 string, and __divmodti4.
#include <Python.h>

#include <sstream>
#include <stdexcept>
#include <string>

#ifdef __SSE3__
#error "this is for any x86-64 processor"
#endif

static PyObject *count(PyObject *, PyObject *text) {
    try {
        std::istringstream stream(PyUnicode_AsUTF8(text));
        __int128 words = 0, letters = 0;
        for (std::string word; stream >> word; words++) letters += word.size();
        if (!words) throw std::invalid_argument("no words");
        return Py_BuildValue("lll", long(words), long(letters / words), long(letters % words));
    } catch (const std::exception &error) {
        return PyErr_Format(PyExc_ValueError, "%s", error.what());
    }
}

static PyMethodDef methods[] = {{"count", count, METH_O, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "words", nullptr, 0, methods};

PyMODINIT_FUNC PyInit_words() { return PyModule_Create(&module); }
