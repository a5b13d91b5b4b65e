package report

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/phrase"
)

const timeFormat = "2006-01-02T15:04:05.000Z07:00"

// NewLog returns a logger that writes each entry to out as one line, as text or
// JSON, whatever its message and values hold. With no level it logs from info up.
func NewLog(cfg config.Log, out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	ConfigureLog(log, cfg)
	return log
}

// ConfigureLog sets the level and the format, also of a logger that is in use.
func ConfigureLog(log *logrus.Logger, cfg config.Log) {
	if level, err := logrus.ParseLevel(cfg.Level); err == nil {
		log.SetLevel(level)
	}
	if cfg.Format == "json" {
		log.SetFormatter(cleanJSON{&logrus.JSONFormatter{TimestampFormat: timeFormat, DisableHTMLEscape: true}})
	} else {
		// With colours, logrus leaves the message unquoted.
		log.SetFormatter(&logrus.TextFormatter{TimestampFormat: timeFormat, DisableColors: true, FullTimestamp: true})
	}
}

// cleanJSON covers what logrus leaves open in JSON: it passes C1 controls and
// direction overrides through, and drops an entry with a field that it cannot encode.
type cleanJSON struct{ logrus.Formatter }

func (f cleanJSON) Format(entry *logrus.Entry) ([]byte, error) {
	safe := *entry
	safe.Message = phrase.Line(entry.Message)
	safe.Data = make(logrus.Fields, len(entry.Data))
	for name, value := range entry.Data {
		safe.Data[name] = jsonValue(value)
	}
	return f.Formatter.Format(&safe)
}

// jsonValue keeps a value that encodes to clean JSON, and turns any other into clean text.
func jsonValue(value any) any {
	if _, isError := value.(error); !isError {
		if data, err := json.Marshal(value); err == nil && phrase.Line(string(data)) == string(data) {
			return value
		}
	}
	return phrase.Line(fmt.Sprint(value))
}
