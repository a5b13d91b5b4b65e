package lab

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/zedkube/zedkube/tests/lab/internal/proc"
)

// projectPath is a path in the checkout that holds the working directory.
func (l *Lab) projectPath(name string) string {
	dir, err := os.Getwd()
	l.must(err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "tests", "controlplane", "go.mod")); err == nil {
			return filepath.Join(dir, name)
		}
	}
	l.must(errors.New("the working directory is not inside a zedkube checkout"))
	return ""
}

// replaceFile writes a file atomically, and creates its folder.
func replaceFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(path), "tmp"+rand.Text())
	if err := os.WriteFile(temporary, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// write replaces a file in the lab's folder, and returns its path.
func (l *Lab) write(name, text string) string {
	path := filepath.Join(l.Dir, name)
	l.must(replaceFile(path, text))
	return path
}

// spawn starts a program whose output is appended to the file log.
func spawn(cmd *exec.Cmd, log string) (*proc.Process, error) {
	out, err := os.OpenFile(log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = out.Close() }()
	cmd.Stdout = out
	cmd.Stderr = out
	return proc.Start(cmd)
}
