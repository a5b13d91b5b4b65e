package image

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/phrase"
)

// flushEvery bounds what waits in memory for the disk. Writing gigabytes in one
// go would hold up etcd, which often shares the disk.
const flushEvery = 8 << 20

// partial is the file of an unfinished download. Its length is all the state that
// resuming needs. Whatever a power cut has done to it, the sum will show.
type partial struct {
	file            *os.File
	size            int64
	total           int64 // the size that the latest answer gave for the whole file, or 0
	unflushed       int64
	keepFreePercent int64
}

func openPartial(dir string, keepFreePercent int64) (*partial, error) {
	file, err := os.OpenFile(filepath.Join(dir, ".partial"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &partial{file: file, size: info.Size(), keepFreePercent: keepFreePercent}, nil
}

func (p *partial) close() { _ = p.file.Close() }

// append adds data. At each flush it checks the free space again, since others write to the disk too.
func (p *partial) append(data []byte) error {
	n, err := p.file.Write(data)
	p.size += int64(n)
	p.unflushed += int64(n)
	if err != nil {
		return diskError{err}
	}
	if p.unflushed < flushEvery {
		return nil
	}
	if err := p.flush(); err != nil {
		return err
	}
	return p.checkRoom()
}

func (p *partial) flush() error {
	if err := p.file.Sync(); err != nil {
		return diskError{err}
	}
	p.unflushed = 0
	dropCache(p.file)
	return nil
}

func (p *partial) discard() error {
	if p.size == 0 {
		return nil
	}
	if err := p.file.Truncate(0); err != nil {
		return diskError{err}
	}
	p.size = 0
	return nil
}

// dropCache keeps the image from pushing the workloads' files out of the page cache. It is only advice.
func dropCache(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }

// checkRoom fails if the rest of the file would leave too little of the file system free.
// Like the kubelet, it does not count the blocks that are reserved for root.
func (p *partial) checkRoom() error {
	root := filepath.Dir(filepath.Dir(p.file.Name()))
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(p.file.Fd()), &stat); err != nil {
		return diskError{fmt.Errorf("read the free space of %s: %w", root, err)}
	}
	blockSize := uint64(stat.Frsize)
	free := int64(stat.Bavail * blockSize)
	keep := int64(stat.Blocks*blockSize) / 100 * p.keepFreePercent
	if max(p.total-p.size, 0) <= free-keep {
		return nil
	}
	need := "the image is of an unknown size"
	if p.total > 0 {
		need = "the image needs " + phrase.Bytes(p.total)
	}
	// The figures are those without the partial file, which Fetch is about to remove.
	return diskError{fmt.Errorf("%w in %s: %s; the disk has %s free, of which images.keepFreePercent reserves %s",
		ErrNoSpace, root, need, phrase.Bytes(free+p.size), phrase.Bytes(keep))}
}
