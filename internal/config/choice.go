package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/host"
)

// Choice is the file's configuration, or with a Mistake what stands in for it.
type Choice struct {
	Fallback
	File    *File
	Mistake error
}

// Choose says which configuration holds on this host, for a path as Open takes it.
// The agent starts on that, and the commands that stand in for the agent go by it too.
// checkNotify is notify.Check, which this package cannot import.
func Choose(path string, checkNotify func(Notify) error) Choice {
	file, written, mistake := Open(path)
	if mistake != nil {
		return Choice{Fallback: file.Fallback(), File: file, Mistake: mistake}
	}
	lastGood, found := file.Ran()
	if !found {
		lastGood = written
	}
	if mistake := file.CheckOnHost(written, lastGood, checkNotify); mistake != nil {
		return Choice{Fallback: Fallback{Config: lastGood}, File: file, Mistake: mistake}
	}
	return Choice{Fallback: Fallback{Config: written}, File: file}
}

// CheckOnHost finds what only the host can tell. It looks at keys that need a restart
// too, so that a mistake in one holds the reboot, and is not found after it.
func (f *File) CheckOnHost(written, lastGood Config, checkNotify func(Notify) error) error {
	if err := checkNotify(Notify{URLs: written.Notify.URLs}); err != nil {
		return f.Refuse("notify.urls", err)
	}
	if err := checkNotify(written.Notify); err != nil {
		return f.Refuse("notify.urlFile", err)
	}
	if _, err := host.BootID(written.BootIDFile); err != nil {
		return f.Refuse("bootIDFile", err)
	}
	if err := checkFolder(written.RunDir); err != nil && written.RunDir != lastGood.RunDir {
		return f.Refuse("runDir", err)
	}
	// One that has worked may well be missing at a boot, until Kubernetes has written it.
	if _, err := os.Stat(written.Kubeconfig); err != nil && written.Kubeconfig != "" && written.Kubeconfig != lastGood.Kubeconfig {
		return f.Refuse("kubeconfig", err)
	}
	return nil
}

// checkFolder fails unless dir is a folder that this user can write, or could be made one.
func checkFolder(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return checkFolder(filepath.Dir(dir))
	case err != nil:
		return err
	case !info.IsDir():
		err = syscall.ENOTDIR
	default:
		err = unix.Access(dir, unix.W_OK)
	}
	if err != nil {
		return &fs.PathError{Op: "write to", Path: dir, Err: err}
	}
	return nil
}
