// Package choice says which configuration holds on this host. The agent starts on it, and the
// commands that stand in for the agent go by it too.
package choice

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/report/logging"
	"github.com/zedkube/zedkube/internal/report/notify"
)

// Choice is the file's configuration, or with a Mistake what stands in for it.
type Choice struct {
	config.Fallback
	File    *config.File
	Mistake error
}

// Make chooses for the file at path, which is as for config.Load.
func Make(path string) Choice {
	file, written, mistake := config.Open(path)
	if mistake != nil {
		return Choice{Fallback: file.Fallback(), File: file, Mistake: mistake}
	}
	lastGood, found := file.Ran()
	if !found {
		lastGood = written
	}
	if mistake := CheckOnHost(file, written, lastGood); mistake != nil {
		return Choice{Fallback: config.Fallback{Config: lastGood}, File: file, Mistake: mistake}
	}
	chosen := Choice{Fallback: config.Fallback{Config: written}, File: file}
	if host.IsBeingWritten(file.Path) {
		chosen.Mistake = config.ErrBeingWritten
	}
	return chosen
}

// CheckOnHost finds what only the host can tell. It looks at keys that need a restart
// too, so that a mistake in one holds the reboot, and is not found after it.
func CheckOnHost(file *config.File, written, lastGood config.Config) error {
	log := logging.New(written.Log, io.Discard)
	if _, err := notify.New(config.Notify{URLs: written.Notify.URLs}, log); err != nil {
		return file.Refuse("notify.urls", err)
	}
	if _, err := notify.New(written.Notify, log); err != nil {
		return file.Refuse("notify.urlFile", err)
	}
	if _, err := host.BootID(written.BootIDFile); err != nil {
		return file.Refuse("bootIDFile", err)
	}
	if err := checkFolder(written.RunDir); err != nil && written.RunDir != lastGood.RunDir {
		return file.Refuse("runDir", err)
	}
	// One that has worked may well be missing at a boot, until Kubernetes has written it.
	if _, err := os.Stat(written.Kubeconfig); err != nil && written.Kubeconfig != "" && written.Kubeconfig != lastGood.Kubeconfig {
		return file.Refuse("kubeconfig", err)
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
