package filewatch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// maxLinks is the kernel's limit on symlinks in one path.
const maxLinks = 40

// effect is what an event on a name can mean.
type effect int

const (
	unrelated effect = iota
	rerouted         // the patterns may lead elsewhere now
	touched          // a matching file itself
)

// view is the result of following every pattern from the root, as the kernel
// would. Each folder on the way is watched before it is looked into, so no change
// falls between the look and the watch.
type view struct {
	notify *fsnotify.Watcher
	// folders holds the watches. A folder that is mounted twice has one watch,
	// whose events bear the first path.
	folders map[inode]string
	stale   map[inode]string  // watches of the last view that this one has not met
	was     map[string]inode  // the last view's folders, by path
	names   map[string]effect // by path, as events spell it; may end in /*
	files   map[string]stamp  // what matches
	blind   bool              // some watch is missing
}

type inode struct{ device, number uint64 }

type stamp struct {
	inode
	mode           fs.FileMode
	size, modified int64
}

func stampOf(info fs.FileInfo) stamp {
	s := stamp{mode: info.Mode(), size: info.Size(), modified: info.ModTime().UnixNano()}
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		s.inode = inode{uint64(sys.Dev), sys.Ino} //nolint:unconvert // Dev is narrower on some platforms
	}
	return s
}

func scan(notify *fsnotify.Watcher, patterns []string, old *view) *view {
	v := &view{
		notify: notify, blind: notify == nil,
		folders: map[inode]string{}, was: map[string]inode{}, names: map[string]effect{}, files: map[string]stamp{},
	}
	if old != nil {
		v.stale = old.folders
		for id, path := range old.folders {
			v.was[path] = id
		}
	}
	for _, pattern := range patterns {
		before, after, wild := strings.Cut(pattern+"/", "/*/")
		end, ok := v.follow("/", before, !wild)
		if wild && ok {
			v.expand(end, after)
		}
	}
	for id := range v.stale {
		v.drop(id)
	}
	return v
}

// expand follows rest from every entry of dir.
func (v *view) expand(dir, rest string) {
	last := strings.Trim(rest, "/") == ""
	if !v.note(dir, "*", last) {
		return
	}
	entries, _ := os.ReadDir(dir) // a folder that comes or opens up later is an event
	for _, entry := range entries {
		if last || entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 {
			v.follow(dir, entry.Name()+"/"+rest, true)
		}
	}
}

// follow resolves path from dir, and notes each name that it depends on. If file
// is set, the end of the path is a match.
func (v *view) follow(dir, path string, file bool) (end string, ok bool) {
	match, links := dir+"/"+path, 0
	for rest := segments(path); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		last := file && len(rest) == 0
		if name == ".." {
			dir = filepath.Dir(dir)
			continue
		}
		if !v.note(dir, name, last) {
			return "", false
		}
		next := filepath.Join(dir, name)
		info, err := os.Lstat(next)
		if err != nil {
			return "", false
		}
		if last {
			v.files[match] = stampOf(info)
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			dir = next
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return "", false
		}
		if filepath.IsAbs(target) {
			dir = "/"
		}
		rest = append(segments(target), rest...)
	}
	return dir, true
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// note watches dir for events on name. It fails if dir is no folder that can be entered.
func (v *view) note(dir, name string, file bool) bool {
	info, err := os.Stat(dir + "/.")
	if err != nil {
		return false
	}
	id := stampOf(info).inode
	if _, ok := v.folders[id]; !ok {
		v.add(id, dir)
	}
	path := filepath.Join(v.folders[id], name)
	if file {
		v.names[path] = touched
	} else {
		v.names[path] = max(v.names[path], rerouted)
	}
	return true
}

func (v *view) add(id inode, dir string) {
	// fsnotify knows a watch by its path, and the kernel by its inode, so one
	// whose folder was moved or replaced has to go first.
	if v.stale[id] != dir {
		v.drop(id)
		v.drop(v.was[dir])
	}
	delete(v.stale, id)
	v.folders[id] = dir
	if v.notify == nil {
		return
	}
	if err := v.notify.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		v.blind = true
	}
}

func (v *view) drop(id inode) {
	if path, ok := v.stale[id]; ok && v.notify != nil {
		_ = v.notify.Remove(path) // the watch of a deleted folder is gone already
	}
	delete(v.stale, id)
}

func (v *view) classify(event fsnotify.Event) effect {
	path := filepath.Clean(event.Name)
	named, wild := v.names[path], v.names[filepath.Join(filepath.Dir(path), "*")]
	switch {
	case named == touched || wild == touched:
		return touched
	case event.Op == fsnotify.Write:
		return unrelated
	case named == rerouted:
		return rerouted
	case wild == rerouted && event.Has(fsnotify.Create):
		if info, err := os.Lstat(path); err == nil && info.Mode()&(fs.ModeDir|fs.ModeSymlink) != 0 {
			return rerouted
		}
	}
	return unrelated
}
