package zedkube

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

var errBeingWritten = errors.New("a program has it open for writing; let that program end, or send the agent SIGHUP")

// start is the configuration that the agent starts on: the file's, or with a mistake what stands in for it.
type start struct {
	config.Fallback
	file    *config.File
	mistake error
}

func chooseStart(path string) start {
	file, written, mistake := config.Open(path)
	if mistake != nil {
		return start{Fallback: file.Fallback(), file: file, mistake: mistake}
	}
	s := start{Fallback: config.Fallback{Config: written}, file: file}
	if lastGood, found := file.Ran(); found {
		if s.mistake = checkOnHost(file, written, lastGood); s.mistake != nil {
			s.Config = lastGood
		}
	} else {
		s.mistake = checkOnHost(file, written, written)
	}
	if s.mistake == nil && host.IsBeingWritten(file.Path) {
		s.mistake = errBeingWritten
	}
	return s
}

// checkOnHost finds what only the host can tell. It looks at keys that need a restart
// too, so that a mistake in one holds the reboot, and is not found after it.
func checkOnHost(file *config.File, written, lastGood config.Config) error {
	if _, err := notify.New(written.Notify, logging.New(written.Log, io.Discard)); err != nil {
		return file.Refuse("notify", err)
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
