package trust

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

// maxLinks is the kernel's limit on symlinks in one path.
const maxLinks = 40

// Stat is os.Stat, but fails with a *Refusal if an untrusted user could have written
// what is at path, or put it there. Every error is an *fs.PathError.
func (u Users) Stat(path string) (fs.FileInfo, error) {
	found, err := u.resolve(path)
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	found.close()
	return found.info, nil
}

// Read is textfile.Read for a file that Stat accepts. It reads the very file that it has judged.
func (u Users) Read(path string, limit int64) ([]byte, error) {
	found, err := u.resolve(path)
	if err != nil {
		return nil, textfile.ReadError(path, err)
	}
	defer found.close()
	data, err := textfile.Read(fmt.Sprintf("/proc/self/fd/%d", found.fd()), limit)
	if err != nil {
		return nil, textfile.ReadError(path, err)
	}
	return data, nil
}

// resolve follows path as the kernel would, and judges each folder and symlink on the way.
// A path that leads to nothing is not refused, since nobody asks for anything there.
func (u Users) resolve(path string) (_ entry, err error) {
	path, err = filepath.Abs(path)
	if err != nil {
		return entry{}, err
	}
	at, err := openEntry(unix.AT_FDCWD, "/", "/")
	if err != nil {
		return entry{}, err
	}
	defer func() {
		if err != nil {
			at.close()
		}
	}()
	refusal := u.checkOwner(at)
	for rest, links := segments(path), 0; len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		next, err := openEntry(at.fd(), name, join(at.path, name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return entry{}, err
		}
		if err != nil {
			return entry{}, cmp.Or(refusal, err)
		}
		refusal = cmp.Or(refusal, checkPlace(at, next), u.checkOwner(next))
		if next.info.Mode().Type() != fs.ModeSymlink {
			at.close()
			at = next
			continue
		}
		target, err := next.target()
		next.close()
		if links++; links > maxLinks {
			err = syscall.ELOOP
		}
		if err := cmp.Or(refusal, err); err != nil {
			return entry{}, err
		}
		rest = append(segments(target), rest...)
	}
	if at.info.Mode().IsRegular() {
		refusal = cmp.Or(refusal, checkWriters(at))
	}
	if refusal != nil {
		return entry{}, refusal
	}
	return at, nil
}

// segments returns the names in a path. The first name of an absolute path is "/".
func segments(path string) []string {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if filepath.IsAbs(path) {
		return append([]string{"/"}, names...)
	}
	return names
}

func join(dir, name string) string {
	if name == "/" {
		return name
	}
	return filepath.Join(dir, name)
}

func (u Users) checkOwner(e entry) error { return u.check(e.stat().Uid, e.path+" belongs to") }

// checkPlace refuses what others could have put into its folder. A file's owner does not
// settle that, since anyone who can write the folder can link or move a file of root's there.
func checkPlace(folder, e entry) error {
	// In a folder such as /tmp, others can neither replace a subfolder nor move one there that they cannot write.
	if folder.info.Mode()&fs.ModeSticky != 0 && e.info.IsDir() {
		return nil
	}
	// Kubernetes gives the folder of a ConfigMap the mode 0777, and mounts it read-only.
	if folder.isReadOnly() {
		return nil
	}
	return checkWriters(folder)
}

// checkWriters refuses a mode that lets anyone write but the owner and this process's group.
func checkWriters(e entry) error {
	var who string
	switch mode, group := e.info.Mode(), e.stat().Gid; {
	case mode&0o002 != 0:
		who = "every user"
	case mode&0o020 != 0 && group != uint32(os.Getegid()):
		who = fmt.Sprintf("the group %d", group)
	default:
		return nil
	}
	return &Refusal{
		Cause:  e.path + " is writable by " + who,
		Remedy: "use a file and folders that only their owner can write, and name that owner in trustedUsers unless it is root",
	}
}
