site_name: uq_nlp
site_description: How far a text classifier's or tagger's confidence can be trusted when training data is scarce
use_directory_urls: false  # The site then also opens from its folder.
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the network.
extra_css: [site.css]
markdown_extensions: [tables, fenced_code]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_", "!^on_"]
            heading_level: 2
            merge_init_into_class: true
            docstring_section_style: list
            docstring_options: {warnings: false}
            separate_signature: true
            show_root_heading: true
            show_source: false
nav:
  - Home: index.md
  - Tutorial:
      - From your file to predictions: guide.md
      - Which promise do I get?: promises.md
      - Troubleshooting: troubleshooting.md
  - How to:
      - Label a whole file: whole_file.md
      - Count each class's share: count.md
      - Start from less: less_than_labels.md
      - Give a text several labels: multi_label.md
      - Use a model that you have: own_model.md
      - Predict: predict.md
      - Serve a model: serving.md
      - Check labels, choose labels, notice drift: labelling.md
      - Measure any other model: evaluate.md
      - Run a study: study.md
      - Search for settings: search.md
      - Check subsamples and OOD sets: inspect.md
      - Use GPUs and clusters: devices.md
      - Work in Python: python.md
      - Add a method: new_method.md
  - Concepts:
      - Calibration, sets and abstention: calibration.md
      - Methods: methods.md
      - Few labels: few_labels.md
      - Scores and measures: measures.md
      - Glossary: glossary.md
  - Evidence:
      - Results: results.md
      - Real files: real_files.md
      - Speed: speed.md
  - Reference:
      - Commands: commands.md
      - Data: data.md
      - File formats: files.md
      - What a run leaves: outputs.md
      - Reports: report.md
      - Functions: reference/functions.md
      - Methods and callbacks: reference/methods.md
      - DataModules: reference/data.md
      - Outputs, calibration and analysis: reference/outputs.md
      - Metrics, scores and plots: reference/metrics.md
  - Contributing: contributing.md
