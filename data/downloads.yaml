# Tracks of Drosophila larvae by Thoener and Schleyer (2021), doi:10.12751/g-node.5e1ifd. Their
# licence is reported to be CC BY-NC-SA 4.0, so they are downloaded and never committed. They ship
# in a Python wheel, which is only unzipped.
larvae:
  requirement: larvaworld==2.5.1
  file: larvaworld-2.5.1-py3-none-any.whl
  sha256: c3ce9a937c294c5197fea3e46d0e35206ba9f79adb443eba645f205628d27060
  folder: larvaworld/data/SchleyerGroup/raw/exploration
  tracks:
    dish01: [3, 7, 9, 10, 11, 12, 17, 18, 48, 49, 54, 55, 62, 63, 71, 87, 93, 189]
    dish02: [10, 11, 20, 21, 44, 45, 47, 48, 87, 109, 119, 122, 126, 148, 154, 155, 161, 162, 163, 164]
