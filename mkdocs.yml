site_name: pairsmith
site_dir: build/site
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: readthedocs
  # It would be fetched from another host.
  highlightjs: false
hooks: [docs/tables.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - choosing.md
  - data.md
  - splits.md
  - images.md
  - searching.md
  - results.md
  - study.md
  - reuse.md
  - unlabelled.md
  - parts.md
  - extending.md
  - paper.md
  - clusters.md
  - architecture.md
  - api.md
  - commands.md
