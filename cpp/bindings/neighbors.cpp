#include "bindings/convert.h"
#include "cluster/dbscan.h"
#include "spatial/neighbor_index.h"

namespace briskfit::python {
namespace {

class BoundIndex {
 public:
  BoundIndex(const Matrix& x, double p, bool any_metric, std::vector<double> periods,
             const Work& work)
      : x_(x), index_(without_gil(work, [&](const Team& team) {
          require(x.cols() > 0, "The data need at least one feature.");
          require(periods.empty() || periods.size() == x.cols(),
                  "boxsize needs a length for each column.");
          return NeighborIndex(x.rows(), Metric::of_order(p), any_metric, periods, team);
        })) {}

  py::tuple nearest(const Matrix& queries, size_t k, double p, double bound,
                    const Work& work) const {
    queries.require_cols(x_.cols(), "the index");
    const Metric metric = Metric::of_order(p);
    // The bound itself is excluded, as in SciPy.
    const double limit = bound == kInfinity ? bound
                         : bound > 0        ? std::nextafter(metric.cost_of(bound), 0)
                                            : -1;
    auto found = without_gil(work, [&](const Team& team) {
      return index_.nearest(queries.rows(), k, metric, limit, team);
    });
    return py::make_tuple(to_numpy(std::move(found.distances), {queries.size(), k}),
                          to_numpy(std::move(found.rows), {queries.size(), k}));
  }

  py::tuple within(const Matrix& queries, const Array<double>& radii, double p, bool distances,
                   bool later_rows_only, const Work& work) const {
    const Metric metric = Metric::of_order(p);
    const auto limits = limits_for(queries, radii, metric);
    auto found = without_gil(work, [&](const Team& team) {
      return index_.within(queries.rows(), {limits}, metric, {distances, later_rows_only}, team);
    });
    return py::make_tuple(to_numpy(std::move(found.offsets)), to_numpy(std::move(found.rows)),
                          to_numpy(std::move(found.distances)));
  }

  py::array weight_within(const Matrix& queries, const Array<double>& radii, double p,
                          const OptionalWeights& weights, const Work& work) const {
    const Metric metric = Metric::of_order(p);
    const auto limits = limits_for(queries, radii, metric);
    const Weights row_weights = weights_view(weights, x_.size());
    return to_numpy(without_gil(work, [&](const Team& team) {
      return index_.weight_within(queries.rows(), {limits}, metric, row_weights, team);
    }));
  }

 private:
  std::vector<double> limits_for(const Matrix& queries, const Array<double>& radii,
                                 Metric metric) const {
    queries.require_cols(x_.cols(), "the index");
    std::vector<double> limits;
    for (double radius : vector_view(radii, radii.size() == 1 ? 1 : queries.size(), "r")) {
      limits.push_back(radius >= 0 ? metric.cost_of(radius) : -1);
    }
    return limits;
  }

  Matrix x_;
  NeighborIndex index_;
};

struct BoundCores {
  Matrix x;  // Empty if the index has a copy of its own.
  CoreIndex cores;
  double limit;

  static BoundCores build(const Matrix& x, const Array<Index>& label_array, double p, double eps,
                          const Work& work) {
    const auto labels = vector_view(label_array, x.size(), "labels_");
    require(x.cols() > 0, "components_ has no features.");
    const Metric metric = Metric::of_order(p);
    return {x,
            without_gil(work,
                        [&](const Team& team) {
                          NeighborIndex index(x.rows(), metric, false, {}, team);
                          RowLabels row_labels = index.label_rows(labels);
                          return CoreIndex{std::move(index), std::move(row_labels)};
                        }),
            metric.cost_of(eps)};
  }

  py::array predict(const Matrix& queries, const Work& work) const {
    queries.require_cols(cores.index.cols(), "components_");
    return to_numpy(without_gil(work, [&](const Team& team) {
      return cores.index.least_label(queries.rows(), limit, cores.labels, team);
    }));
  }
};

py::tuple to_python(DbscanResult result, double limit = 0) {
  return py::make_tuple(
      to_numpy(std::move(result.labels)), to_numpy(std::move(result.is_core)).view("bool"),
      result.cores ? py::cast(BoundCores{{}, std::move(*result.cores), limit}) : py::none());
}

py::tuple dbscan_of_rows(const Matrix& x, double p, double eps, const OptionalWeights& weights,
                         double min_weight, const Work& work) {
  require(x.cols() > 0 && eps >= 0, "DBSCAN needs a feature, and an eps that is not negative.");
  const Density density(weights_view(weights, x.size()), x.size(), min_weight);
  const Metric metric = Metric::of_order(p);
  const double limit = metric.cost_of(eps);
  const DenseRows rows = x.dense();
  return to_python(
      without_gil(work,
                  [&](const Team& team) { return dbscan(rows, metric, limit, density, team); }),
      limit);
}

py::tuple dbscan_of_graph(size_t rows, const py::function& neighborhoods, size_t batch,
                          const OptionalWeights& weights, double min_weight, const Work& work) {
  require(rows <= kMaxIndex && batch > 0, "The row count or the batch is out of range.");
  const Density density(weights_view(weights, rows), rows, min_weight);
  const FetchNeighborhoods fetch = [&](std::span<const Index> listed) {
    const GilAgain gil;
    const auto [offsets, found] = neighborhoods(py::array_t<Index>(listed.size(), listed.data()))
                                      .cast<std::pair<Array<std::int64_t>, Array<Index>>>();
    return Neighborhoods{{offsets.data(), offsets.data() + offsets.size()},
                         {found.data(), found.data() + found.size()}};
  };
  return to_python(without_gil(
      work, [&](const Team& team) { return dbscan(rows, fetch, batch, density, team); }));
}

template <class T>
Buffer<T> copy_of(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

py::tuple nearest_first(const Array<std::int64_t>& offsets, const Array<std::int64_t>& rows,
                        const Array<double>& distances, const Work& work) {
  RowsWithin found{copy_of(offsets), copy_of(rows), copy_of(distances)};
  require(offsets.size() > 0 && found.offsets[0] == 0 && std::ranges::is_sorted(found.offsets) &&
              found.offsets.back() == rows.size() && rows.size() == distances.size() &&
              std::ranges::none_of(found.distances, [](double value) { return std::isnan(value); }),
          "The distances are NaN, or do not fit their rows.");
  without_gil(work, [&](const Team& team) {
    sort_by_distance(found, team);
    return 0;
  });
  return py::make_tuple(to_numpy(std::move(found.rows)), to_numpy(std::move(found.distances)));
}

// The rows of a CSR structure as Python lists, as SciPy returns them.
py::list to_lists(const Array<std::int64_t>& offset_array, const Array<std::int64_t>& value_array,
                  size_t bound) {
  const std::span offsets(offset_array.data(), offset_array.size()),
      values(value_array.data(), value_array.size());
  require(!offsets.empty() && offsets[0] == 0 && std::ranges::is_sorted(offsets) &&
              size_t(offsets.back()) <= values.size(),
          "The offsets do not fit the values.");
  // Sharing one int object for each value saves most of the time and of the memory.
  std::vector<py::object> shared(values.size() > bound ? bound : 0);
  py::list lists(offsets.size() - 1);
  for (size_t i = 0; i + 1 < offsets.size(); ++i) {
    if (i % 256 == 0 && PyErr_CheckSignals() != 0) throw py::error_already_set();
    auto list = py::reinterpret_steal<py::list>(PyList_New(offsets[i + 1] - offsets[i]));
    if (!list) throw py::error_already_set();
    // The collector need not walk these lists again and again while they are being made.
    PyObject_GC_UnTrack(list.ptr());
    for (auto at = offsets[i]; at < offsets[i + 1]; ++at) {
      py::object own;
      py::object& number = size_t(values[at]) < shared.size() ? shared[values[at]] : own;
      if (!number) number = py::reinterpret_steal<py::object>(PyLong_FromLongLong(values[at]));
      if (!number) throw py::error_already_set();
      PyList_SET_ITEM(list.ptr(), at - offsets[i], number.inc_ref().ptr());
    }
    PyList_SET_ITEM(lists.ptr(), i, list.release().ptr());
  }
  for (py::handle list : lists) PyObject_GC_Track(list.ptr());
  return lists;
}

}  // namespace

void bind_neighbors(py::module_& module) {
  using py::literals::operator""_a;
  py::class_<BoundIndex>(module, "Index")
      .def(py::init<const Matrix&, double, bool, std::vector<double>, const Work&>(), "X"_a, "p"_a,
           py::kw_only(), "any_metric"_a, "periods"_a, "work"_a)
      .def("nearest", &BoundIndex::nearest)
      .def("within", &BoundIndex::within, "queries"_a, "radii"_a, "p"_a, py::kw_only(),
           "distances"_a, "later_rows_only"_a, "work"_a)
      .def("weight_within", &BoundIndex::weight_within);
  py::class_<BoundCores>(module, "CoreIndex")
      .def(py::init(&BoundCores::build))
      .def("predict", &BoundCores::predict);
  module.def("dbscan", dbscan_of_rows);
  module.def("dbscan_of_graph", dbscan_of_graph);
  module.def("nearest_first", nearest_first);
  module.def("to_lists", to_lists);
}

}  // namespace briskfit::python
