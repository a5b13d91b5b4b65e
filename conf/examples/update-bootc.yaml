# bootc 1.12 or later, with jq. Run only against a stand-in for bootc.
#
# bootc fetches whatever its image's tag points to, so move the tag first, and
# order the version that the image is labelled with. Mask
# bootc-fetch-apply-updates.timer, which reboots without a drain.
actions:
  osVersion: [sh, -c, "bootc status --json | jq -er .status.booted.image.version"]
  # bootc also succeeds if the tag has not moved, or has moved to another version.
  stageUpdate:
    - sh
    - -ec
    - |
      bootc upgrade --download-only
      staged=$(bootc status --json | jq -r '.status.staged.image.version // "nothing"')
      [ "$staged" = "$ZEDKUBE_OS_VERSION" ] || { echo "bootc has staged $staged, and not $ZEDKUBE_OS_VERSION: move the tag" >&2; exit 1; }
  activateUpdate: [bootc, upgrade, --from-downloaded]
  # A second bootc rollback would undo the first, and this command may run twice.
  rollbackUpdate: [sh, -c, "bootc status --json | jq -e .status.rollbackQueued || bootc rollback"]
