# Reads the file named by LABEL_PIPELINE_CONFIG, else ./labels.toml.
load_from:
  - python_module:
      module_name: label_pipeline.defs.definitions
      location_name: label_pipeline
