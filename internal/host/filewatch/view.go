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

// view is the result of following every pattern from the root, as the kernel
// would. Each folder on the way is watched before it is looked into, so no change
// falls between the look and the watch.
type view struct {
	notify *fsnotify.Watcher
	// folders holds the watches. A folder that is mounted twice has one watch,
	// whose events bear the first path.
	folders    map[inode]string
	stale      map[inode]string // watches of the last view that this one has not met
	previous   map[string]inode // the last view's folders, by path
	incomplete bool             // some watch is missing

	// The keys are paths as events spell them, and may end in /*.
	matches map[string]bool // the ends of the patterns
	parents map[string]bool // the folders and symlinks that lead there
}

type inode struct{ device, number uint64 }

func inodeOf(info fs.FileInfo) inode {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on some platforms
}

func scan(notify *fsnotify.Watcher, patterns []string, old *view) *view {
	v := &view{
		notify:     notify,
		folders:    map[inode]string{},
		previous:   map[string]inode{},
		incomplete: notify == nil,
		matches:    map[string]bool{},
		parents:    map[string]bool{},
	}
	if old != nil {
		v.stale = old.folders
		for id, path := range old.folders {
			v.previous[path] = id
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
	if err := v.watchName(dir, "*", last); err != nil {
		return
	}
	entries, _ := os.ReadDir(dir) // a folder that comes or opens up later is an event
	for _, entry := range entries {
		if last || entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 {
			v.follow(dir, entry.Name()+"/"+rest, true)
		}
	}
}

// follow resolves path from dir, and watches each name that it depends on. If file
// is set, the end of the path is a match.
func (v *view) follow(dir, path string, file bool) (end string, ok bool) {
	links := 0
	for rest := segments(path); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		last := file && len(rest) == 0
		if name == ".." {
			dir = filepath.Dir(dir)
			continue
		}
		if err := v.watchName(dir, name, last); err != nil {
			return "", false
		}
		next := filepath.Join(dir, name)
		info, err := os.Lstat(next)
		if err != nil {
			return "", false
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			dir = next
			continue
		}
		links++
		target, err := os.Readlink(next)
		if err != nil || links > maxLinks {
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

// watchName watches dir for events on name. It fails if dir is no folder that can be entered.
func (v *view) watchName(dir, name string, file bool) error {
	info, err := os.Stat(dir + "/.")
	if err != nil {
		return err
	}
	id := inodeOf(info)
	if _, ok := v.folders[id]; !ok {
		v.add(id, dir)
	}
	path := filepath.Join(v.folders[id], name)
	if file {
		v.matches[path] = true
	} else {
		v.parents[path] = true
	}
	return nil
}

func (v *view) add(id inode, dir string) {
	// fsnotify knows a watch by its path, and the kernel by its inode, so one
	// whose folder was moved or replaced has to go first.
	if v.stale[id] != dir {
		v.drop(id)
		v.drop(v.previous[dir])
	}
	delete(v.stale, id)
	v.folders[id] = dir
	if v.notify == nil {
		return
	}
	if err := v.notify.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		v.incomplete = true
	}
}

func (v *view) drop(id inode) {
	if path, ok := v.stale[id]; ok && v.notify != nil {
		_ = v.notify.Remove(path) // the watch of a deleted folder is gone already
	}
	delete(v.stale, id)
}

// affectedBy reports whether a match may have changed, or a pattern may lead elsewhere now.
func (v *view) affectedBy(event fsnotify.Event) bool {
	path := filepath.Clean(event.Name)
	wildcard := filepath.Join(filepath.Dir(path), "*")
	switch {
	case v.matches[path] || v.matches[wildcard]:
		return true
	case event.Op == fsnotify.Write:
		return false
	case v.parents[path]:
		return true
	case v.parents[wildcard] && event.Has(fsnotify.Create):
		info, err := os.Lstat(path)
		return err != nil || info.Mode()&(fs.ModeDir|fs.ModeSymlink) != 0 // what has gone may have been a folder
	}
	return false
}
