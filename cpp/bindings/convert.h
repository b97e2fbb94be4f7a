// Between Python's objects and the core's: views in, arrays out, and work without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <string>

#include "base/matrix.h"
#include "base/team.h"

namespace briskfit::python {

namespace py = pybind11;

// Aligned and in C order; anything else is converted on the way in.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast |
                                 py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

// A NumPy matrix or a SciPy CSR matrix, whose arrays this keeps alive.
class Matrix {
 public:
  Matrix() = default;
  explicit Matrix(py::handle source);

  const Rows& rows() const { return rows_; }
  DenseRows dense() const;
  bool is_sparse() const { return std::holds_alternative<Csr>(rows_); }
  size_t size() const { return row_count(rows_); }
  size_t cols() const { return column_count(rows_); }
  void require_cols(size_t expected, const char* name) const;

 private:
  Rows rows_;
  std::vector<py::object> owners_;
};

Dense<double> matrix_view(const Array<double>& array, const char* name);

template <class T>
std::span<const T> vector_view(const Array<T>& array, size_t size, const char* name) {
  if (array.ndim() != 1 || size_t(array.size()) != size) {
    throw py::value_error(std::string(name) + " must have shape (" + std::to_string(size) + ",).");
  }
  return {array.data(), size};
}

using OptionalWeights = std::optional<Array<double>>;
inline Weights weights_view(const OptionalWeights& weights, size_t rows) {
  return {weights ? vector_view(*weights, rows, "sample_weight").data() : nullptr};
}

// Hands the memory over without a copy. An empty shape makes a vector.
template <class T>
py::array_t<T> to_numpy(Buffer<T>&& values, std::vector<size_t> shape = {}) {
  if (shape.empty()) shape = {values.size()};
  auto owned = std::make_unique<Buffer<T>>(std::move(values));
  const py::capsule owner(owned.get(),
                          [](void* buffer) { delete static_cast<Buffer<T>*>(buffer); });
  return py::array_t<T>(shape, owned.release()->data(), owner);
}

// The thread count, and None or a function to call with (steps, figure) now and then.
using Work = std::pair<int, py::object>;

// Like pybind11's guards, but safe in a daemon thread while the interpreter exits.
struct NoGil {
  NoGil();
  ~NoGil();
};
// Only inside a NoGil, on its thread.
struct GilAgain {
  GilAgain();
  ~GilAgain();
};

Monitor::Callback signal_checker(const Work& work);

// Returns task(team). The monitor retakes the GIL briefly, so Ctrl-C works.
template <class Task>
auto without_gil(const Work& work, Task task) {
  Monitor monitor(signal_checker(work));
  auto result = [&] {
    const NoGil no_gil;
    return task(Team(work.first, monitor));
  }();
  if (!work.second.is_none()) work.second(monitor.steps(), monitor.figure());
  return result;
}

template <class Enum>
Enum parse(const std::string& name, std::initializer_list<const char*> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw py::value_error("'" + name + "' is not a known option.");
  return static_cast<Enum>(found - names.begin());
}

void bind_base(py::module_& module);
void bind_kmeans(py::module_& module);
void bind_neighbors(py::module_& module);
void bind_svm(py::module_& module);
void bind_ga(py::module_& module);
void bind_linear(py::module_& module);
void bind_trees(py::module_& module);
void bind_networks(py::module_& module);

}  // namespace briskfit::python

template <>
struct pybind11::detail::type_caster<briskfit::python::Matrix> {
  PYBIND11_TYPE_CASTER(briskfit::python::Matrix, const_name("Matrix"));
  bool load(handle source, bool) {
    value = briskfit::python::Matrix(source);
    return true;
  }
};
