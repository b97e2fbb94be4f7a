site_name: briskfit
theme:
  name: readthedocs
  highlightjs: false

exclude_docs: "*.py*"

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - tables
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            # Docstrings group related parameters and leave out the obvious ones.
            docstring_options: {warnings: false}
            docstring_section_style: list
            extensions: [docs/signatures.py]
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - Algorithms:
      - k-means: kmeans.md
      - DBSCAN: dbscan.md
      - Neighbours and KDTree: neighbors.md
      - Support vector machines: svm.md
      - Genetic algorithms: ga.md
      - Tuning: tuning.md
      - Linear regression: linear.md
      - Trees and forests: trees.md
      - Dense networks: networks.md
  - Use:
      - Moving from scikit-learn: migration.md
      - Threads and reproducibility: threads.md
      - Tables and progress: tables.md
      - Plots: plots.md
      - Saving models: saving.md
      - Dask: dask.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
      - Every call, timed: every-call.md
  - API reference:
      - Clustering and neighbours: api/clustering.md
      - Models: api/models.md
      - Genetic algorithms: api/ga.md
      - Plots, Dask and configuration: api/tools.md
  - Contributing:
      - Architecture: architecture.md
      - Development: development.md
