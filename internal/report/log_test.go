package report_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/report"
)

func TestAnEntryIsOneCleanLine(t *testing.T) {
	const text = "a\nlevel=fatal \x1b[2J\u009b\u202e\x7f\xff"
	for _, format := range []string{"text", "json"} {
		var out strings.Builder
		report.NewLog(config.Log{Format: format}, &out).WithFields(logrus.Fields{
			"text": text, "error": errors.New(text), "list": []string{text}, "ratio": math.NaN(),
		}).Info(text)

		line := strings.TrimSuffix(out.String(), "\n")
		assert.Equal(t, phrase.Line(line), line, format)
		assert.Equal(t, 4, strings.Count(line, "level=fatal"), format)
		assert.Contains(t, line, "NaN", format)
	}
}

func TestJSONKeepsTypes(t *testing.T) {
	var out strings.Builder
	report.NewLog(config.Log{Format: "json"}, &out).WithField("pods", 3).WithError(errors.New("refused")).Info("evicting")
	assert.Regexp(t, `^\{"error":"refused","level":"info","msg":"evicting","pods":3,"time":"[^"]+"\}\n$`, out.String())
}

func TestLevel(t *testing.T) {
	var out strings.Builder
	log := report.NewLog(config.Log{Level: "warn"}, &out)
	log.Info("hidden")
	log.Warn("shown")
	assert.Regexp(t, `^time="[^"]+" level=warning msg=shown\n$`, out.String())
}
