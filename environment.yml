# conda env create --file environment.yml && conda activate markovlab && snakemake --cores 8
name: markovlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  # Snakemake is not on conda-forge, so pip installs everything, at the tested versions.
  - pip:
      - --constraint constraints.txt
      - --editable .[cluster]
