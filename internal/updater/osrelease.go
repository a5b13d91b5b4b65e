package updater

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

const maxVersionFile = 64 << 10

// versionInFiles reads /etc/os-version, and else the version in os-release.
func versionInFiles(root string) (string, error) {
	text, err := textfile.ReadText(filepath.Join(root, "etc/os-version"), maxVersionFile)
	if !errors.Is(err, fs.ErrNotExist) {
		return string(text), err
	}
	for _, name := range []string{"etc/os-release", "usr/lib/os-release"} {
		path := filepath.Join(root, name)
		text, err := textfile.ReadText(path, maxVersionFile)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		// An image's own version changes with each build, and the distribution's may not.
		if version := cmp.Or(valueOf("IMAGE_VERSION", string(text)), valueOf("VERSION_ID", string(text))); version != "" {
			return version, nil
		}
		return "", fmt.Errorf("%s has neither IMAGE_VERSION nor VERSION_ID; set actions.osVersion", path)
	}
	return "", errors.New("there is neither /etc/os-version nor /etc/os-release; set actions.osVersion")
}

// valueOf returns the last value of a key. The two versions may hold no character that needs an escape.
func valueOf(key, osRelease string) (value string) {
	for line := range strings.Lines(osRelease) {
		if rest, found := strings.CutPrefix(strings.TrimSpace(line), key+"="); found {
			value = strings.Trim(rest, `"'`)
		}
	}
	return value
}
