// Package logging sets up the agent's log.
package logging

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/report/plain"
)

const timeFormat = "2006-01-02T15:04:05.000Z07:00"

// New returns a logger that writes each entry to out as one line, as text or
// JSON, whatever its message and fields hold. With no level it logs from info up.
func New(cfg config.Log, out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	if level, err := logrus.ParseLevel(cfg.Level); err == nil {
		log.SetLevel(level)
	}
	if cfg.Format == "json" {
		log.SetFormatter(oneLine{&logrus.JSONFormatter{TimestampFormat: timeFormat, DisableHTMLEscape: true}})
	} else {
		// With colours, logrus leaves the message unquoted.
		log.SetFormatter(oneLine{&logrus.TextFormatter{TimestampFormat: timeFormat, DisableColors: true, FullTimestamp: true}})
	}
	return log
}

// oneLine covers what logrus leaves open: it quotes no field names in text, and
// in JSON it passes C1 controls and direction overrides through, and drops an
// entry with a field that it cannot encode.
type oneLine struct{ logrus.Formatter }

func (f oneLine) Format(entry *logrus.Entry) ([]byte, error) {
	_, isJSON := f.Formatter.(*logrus.JSONFormatter)
	safe := *entry
	safe.Data = make(logrus.Fields, len(entry.Data))
	for name, value := range entry.Data {
		if isJSON {
			value = jsonValue(value)
		}
		safe.Data[plain.Line(name)] = value
	}
	if isJSON {
		safe.Message = plain.Line(entry.Message)
	}
	return f.Formatter.Format(&safe)
}

// jsonValue keeps a value that encodes to clean JSON, and turns any other into clean text.
func jsonValue(value any) any {
	if _, isError := value.(error); !isError {
		if data, err := json.Marshal(value); err == nil && plain.Line(string(data)) == string(data) {
			return value
		}
	}
	return plain.Line(fmt.Sprint(value))
}
