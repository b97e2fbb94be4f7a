#include "bindings/convert.h"

#include "spatial/frame.h"

namespace briskfit::python {
namespace {

void require_within_limits(size_t rows, size_t cols) {
  require(rows <= kMaxIndex && cols <= kMaxIndex,
          "briskfit handles at most 2,147,483,647 rows and as many columns. Split the data.");
}

template <class T>
Dense<T> dense_view(const Array<T>& array, const char* name) {
  if (array.ndim() != 2) throw py::value_error(std::string(name) + " must be a 2D array.");
  require_within_limits(array.shape(0), array.shape(1));
  return {array.data(), size_t(array.shape(0)), size_t(array.shape(1))};
}

thread_local PyThreadState* saved_thread;

void release_gil() { saved_thread = PyEval_SaveThread(); }

void retake_gil() {
  try {
    PyEval_RestoreThread(saved_thread);
  } catch (...) {
    // An exiting interpreter ends this thread by unwinding it, which would abort the process in a
    // destructor. Wait for the exit instead, as Python 3.14 does.
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

}  // namespace

NoGil::NoGil() { release_gil(); }
NoGil::~NoGil() { retake_gil(); }
GilAgain::GilAgain() { retake_gil(); }
GilAgain::~GilAgain() { release_gil(); }

Matrix::Matrix(py::handle source) {
  const auto keep = [&]<class T>(py::handle object, T) {
    const Array<T> array(py::reinterpret_borrow<py::object>(object));
    owners_.push_back(array);
    return array;
  };
  if (py::isinstance<py::array_t<float>>(source)) {
    rows_ = dense_view(keep(source, float{}), "X");
  } else if (py::isinstance<py::array>(source) || !py::hasattr(source, "indptr")) {
    rows_ = dense_view(keep(source, double{}), "X");
  } else {
    const auto [rows, cols] = source.attr("shape").cast<std::pair<size_t, size_t>>();
    require_within_limits(rows, cols);
    const auto values = keep(source.attr("data"), double{});
    const auto columns = keep(source.attr("indices"), Index{});
    const auto offsets =
        vector_view(keep(source.attr("indptr"), std::int64_t{}), rows + 1, "indptr");
    const Csr csr{values.data(), columns.data(), offsets.data(), rows, cols};
    require(is_well_formed(csr, std::min(values.size(), columns.size())),
            "The sparse matrix is damaged: its indices are out of order or out of range.");
    rows_ = csr;
  }
}

DenseRows Matrix::dense() const {
  if (is_sparse()) throw py::type_error("A dense array is needed here.");
  return as_dense(rows_);
}

void Matrix::require_cols(size_t expected, const char* name) const {
  if (cols() == expected) return;
  throw py::value_error("X has " + std::to_string(cols()) + " features, but " + name + " has " +
                        std::to_string(expected) + ".");
}

Dense<double> matrix_view(const Array<double>& array, const char* name) {
  return dense_view(array, name);
}

Monitor::Callback signal_checker(const Work& work) {
  return [&work](std::int64_t steps, double figure) {
    const GilAgain gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!work.second.is_none()) work.second(steps, figure);
  };
}

}  // namespace briskfit::python
