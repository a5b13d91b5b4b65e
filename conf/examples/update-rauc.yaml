# A/B slots with RAUC. Order each update with its bundle as the image.
update:
  updater: rauc
images:
  sources: [https://images.example.com/os/]
