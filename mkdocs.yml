site_name: ketnet
site_description: Fast training of quantum neural networks
theme: readthedocs
extra_css: [tables.css]
nav:
  - index.md
  - Start: [getting-started.md, concepts.md]
  - Guides: [training.md, datasets.md, graphs.md, devices.md, qslp.md, studies.md]
  - Reference: [command.md, files.md, tables.md, api.md, limits.md]
  - Results: [performance.md, reproduction.md]
  - contributing.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
