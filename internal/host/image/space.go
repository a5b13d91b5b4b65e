package image

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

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
		need = "the image needs " + formatSize(p.total)
	}
	// The figures are those without the partial file, which Fetch is about to remove.
	return diskError{fmt.Errorf("%w in %s: %s; the disk has %s free, of which images.keepFreePercent reserves %s",
		ErrNoSpace, root, need, formatSize(free+p.size), formatSize(keep))}
}

func formatSize(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d bytes", bytes)
}
