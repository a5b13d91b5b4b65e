// Package trust decides whether an input on this host comes from a user who may ask for a drain.
package trust

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
)

// Users are those who are trusted besides root and the user of this process.
type Users []config.User

// Refusal is the error for an input that an untrusted user has made, or could have made.
type Refusal struct{ Cause, Remedy string }

func (r *Refusal) Error() string { return "is refused, since " + r.Cause }

// Problem is the warning about the refused input. It names no source, since a source with a
// problem keeps its earlier request, and that may have come from the same user.
func (r *Refusal) Problem(where string) model.Problem {
	return model.Problem{Where: phrase.Line(where), Message: phrase.Line(r.Error()), Remedy: phrase.Line(r.Remedy)}
}

// CheckPeer returns a *Refusal unless the user at the other end of a connection is trusted.
func (u Users) CheckPeer(uid uint32) error { return u.check(uid, "it comes from") }

// check returns a *Refusal for an untrusted user, whose cause starts with relation.
func (u Users) check(uid uint32, relation string) error {
	if uid == 0 || uid == uint32(os.Geteuid()) {
		return nil
	}
	id := strconv.FormatUint(uint64(uid), 10)
	remedy := fmt.Sprintf("if that user may drain this node, add %s to trustedUsers", id)
	for _, named := range u {
		if number, ok := named.ID(); ok {
			if number == uid {
				return nil
			}
			continue
		}
		found, err := user.Lookup(string(named))
		if err != nil {
			remedy += fmt.Sprintf("; the agent knows no user %.40q", named)
		} else if found.Uid == id {
			return nil
		}
	}
	return &Refusal{Cause: relation + " the user " + id, Remedy: remedy}
}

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

// entry is a hold on a file, folder or symlink, which stays the same one if its name is given to another.
type entry struct {
	file *os.File
	info fs.FileInfo
	path string // for messages
}

// openEntry has no effect on a device or a FIFO, and does not follow a symlink.
func openEntry(folder int, name, path string) (entry, error) {
	fd, err := unix.Openat(folder, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, err
	}
	e := entry{file: os.NewFile(uintptr(fd), path), path: path}
	if e.info, err = e.file.Stat(); err != nil {
		e.close()
		return entry{}, err
	}
	return e, nil
}

func (e entry) fd() int               { return int(e.file.Fd()) }
func (e entry) stat() *syscall.Stat_t { return e.info.Sys().(*syscall.Stat_t) }
func (e entry) close()                { _ = e.file.Close() }

// target returns what a symlink points to.
func (e entry) target() (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(e.fd(), "", buffer)
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

func (e entry) isReadOnly() bool {
	var mount unix.Statfs_t
	return unix.Fstatfs(e.fd(), &mount) == nil && mount.Flags&unix.ST_RDONLY != 0
}
