# bootc. Only read: this follows bootc's manual, and has not been run.
#
# bootc fetches whatever its image's tag points to, so move the tag first, and
# order the version that the image is labelled with. Mask
# bootc-fetch-apply-updates.timer, which reboots without a drain. It needs jq.
actions:
  osVersion: [sh, -c, "bootc status --json | jq -er .status.booted.image.version"]
  stageUpdate: [bootc, upgrade, --download-only]
  activateUpdate: [bootc, upgrade, --from-downloaded]
  # A second bootc rollback would undo the first, and this command may run twice.
  rollbackUpdate: [sh, -c, "bootc status --json | jq -e .status.rollbackQueued || bootc rollback"]
