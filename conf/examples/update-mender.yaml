# Mender 3, standalone; later releases call the program mender-update.
# Only read: this follows Mender's manual, and has not been run.
#
# Order each update with its Artifact as the image. Mender activates as it
# installs, so only the download happens before the drain. The version comes from
# os-release, since show-artifact may give the old name until the commit.
# Exit code 2 means that no update is in progress.
actions:
  activateUpdate: [sh, -c, '{ mender rollback || [ $? = 2 ]; } && mender install "$ZEDKUBE_IMAGE"']
  deactivateUpdate: [sh, -c, "mender rollback || [ $? = 2 ]"]
  confirmUpdate: [sh, -c, "mender commit || [ $? = 2 ]"]
  rollbackUpdate: [sh, -c, "mender rollback || [ $? = 2 ]"]
images:
  sources: [https://images.example.com/os/]
