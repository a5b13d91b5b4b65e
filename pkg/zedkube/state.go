package zedkube

import (
	"errors"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// stateFolder is stateDir at the agent's start.
type stateFolder struct {
	dir     string
	log     logrus.FieldLogger
	release func() // nil while the lock is not held
	warned  bool   // that the lock cannot be taken
}

// lock fails only if another agent has the folder. A folder that cannot be locked
// for any other reason cannot take the record either, which blocks and is
// reported. The sockets in runDir still keep a second agent out.
func (s *stateFolder) lock() error {
	if s.release != nil {
		return nil
	}
	release, err := host.Lock(s.dir)
	if errors.Is(err, host.ErrLocked) {
		return err
	}
	if err != nil && !s.warned {
		s.warned = true
		s.log.WithError(err).Warn("the state folder cannot be used")
	}
	s.release = release
	return nil
}

func (s *stateFolder) unlock() {
	if s.release != nil {
		s.release()
	}
}

// loadRecord starts afresh from a damaged record, because the marks in the
// cluster are enough to clean up, and nobody is there to repair it. lost then
// says what was wrong with it. After an error the record is untouched.
func (s *stateFolder) loadRecord() (record model.Record, lost string, err error) {
	if err := s.lock(); err != nil {
		return model.Record{}, "", err
	}
	record, err = host.LoadRecord(s.dir)
	if !errors.Is(err, host.ErrCorruptRecord) {
		return record, "", err
	}
	if err := host.SetRecordAside(s.dir); err != nil {
		s.log.WithError(err).Warn("the damaged record cannot be set aside")
	}
	return model.Record{}, err.Error(), nil
}
