site_name: medfeat
strict: true
use_directory_urls: false # so that site/index.html also opens from the disk
hooks: [docs/hooks.py]
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from the network
  navigation_depth: 2
extra_css: [docs/style.css]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# Paths are from the top of the checkout: see docs/hooks.py.
nav:
  - medfeat: README.md
  - Start:
      - Installing: docs/install.md
      - "Tutorial: video": docs/tutorial-video.md
      - "Tutorial: DICOM CT": docs/tutorial-dicom.md
  - Guides:
      - Repeating the papers: docs/papers.md
      - The NIH collection: docs/nih.md
      - Writing a plugin: docs/plugins.md
      - Python and scikit-learn: docs/python.md
      - Running on a cluster: docs/cluster.md
  - Reference:
      - Commands: docs/commands.md
      - Presets and components: docs/components.md
      - Pipelines: docs/pipelines.md
      - Manifest, candidates, lesions: docs/studies.md
      - Output files: docs/outputs.md
      - Video and pictures: docs/video.md
      - DICOM and masks: docs/dicom.md
      - Evaluation: docs/evaluation.md
      - The report: docs/report.md
      - Models and live video: docs/models.md
      - Findings in CT: docs/findings.md
      - The cache: docs/cache.md
  - Methods:
      - frames, frames-deep: docs/methods/frames.md
      - nodes, nodes-deep: docs/methods/nodes.md
      - Patches: docs/methods/patches.md
      - Texture: docs/methods/texture.md
      - Views and candidates: docs/methods/views.md
      - Boundary maps: docs/methods/boundaries.md
      - Networks: docs/methods/networks.md
      - Pretrained networks: docs/methods/pretrained.md
  - Evidence:
      - Results: docs/results.md
      - Speed: docs/speed.md
      - Limits: docs/limits.md
  - Project:
      - Architecture: docs/architecture.md
      - "Plugin: Gabor": plugins/medfeat-gabor/README.md
      - "Plugin: radiomics": plugins/medfeat-radiomics/README.md
      - Changelog: CHANGELOG.md
