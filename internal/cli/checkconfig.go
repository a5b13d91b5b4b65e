package cli

import (
	"fmt"
	"io"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/report/logging"
	"github.com/zedkube/zedkube/internal/report/notify"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// CheckConfig judges each file by its content alone. It returns ErrChecksFailed once it has named the mistakes.
func (a *App) CheckConfig(files []string) (failed error) {
	for _, file := range files {
		out, line := a.Out, file+" is valid."
		if err := a.checkConfigFile(file); err != nil {
			out, line, failed = a.ErrOut, err.Error(), ErrChecksFailed
		}
		if _, err := fmt.Fprintln(out, plain.Line(line)); err != nil {
			return err
		}
	}
	return failed
}

func (a *App) checkConfigFile(file string) error {
	cfg, err := config.Check(file, a.In)
	if err != nil {
		return err
	}
	if _, err := notify.New(config.Notify{URLs: cfg.Notify.URLs}, logging.New(cfg.Log, io.Discard)); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
