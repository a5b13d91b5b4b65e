package host

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/model/format"
)

// rememberFailureFor bounds how long one failed write holds up smaller ones,
// since whatever made that record large may have gone.
const rememberFailureFor = time.Hour

// Store saves the record. It is not safe for concurrent use.
//
// A record grows during a drain. On a nearly full disk the small one would be
// saved, the drain would start, the large one would fail, the drain would back
// out, and so on without end. So once a write has failed, a smaller record is
// saved only if the one that failed would fit now. A record with no open request
// starts no drain, and is exempt: a cancellation needs only its own room.
type Store struct {
	path string

	// failed is the largest record that could not be written, or nil. Its bytes
	// are kept, because a file system that compresses would find room for padding.
	failed   []byte
	failedAt time.Time
}

// NewStore returns the store in stateDir, which need not exist yet.
func NewStore(stateDir string) *Store {
	return &Store{path: filepath.Join(stateDir, recordFile)}
}

// Save returns once the record and its folder are on the disk.
func (s *Store) Save(record model.Record) error {
	data, err := format.Encode(record)
	if err != nil {
		return err
	}
	if time.Since(s.failedAt) >= rememberFailureFor {
		s.failed = nil
	}
	if slices.ContainsFunc(record.Requests, model.Request.IsOpen) && len(data) < len(s.failed) {
		if err := s.write(s.failed, checkRoom); err != nil {
			return err
		}
	}
	if err := s.write(data, WriteDurably); err != nil {
		if len(data) >= len(s.failed) {
			s.failed = data
			s.failedAt = time.Now()
		}
		return err
	}
	s.failed = nil
	if record.IsSettled() {
		_ = os.Remove(filepath.Join(filepath.Dir(s.path), firstRecordFile)) // one that stays is known as the file that was migrated
	}
	return nil
}

// write refuses a record that LoadRecord would not read.
func (s *Store) write(data []byte, how func(path string, data []byte) error) error {
	if len(data) > maxRecordSize {
		return fmt.Errorf("write %s: the record is larger than the limit of %d bytes", s.path, maxRecordSize)
	}
	return how(s.path, data)
}
