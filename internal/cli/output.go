package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/zedkube/zedkube/internal/cli/render"
)

// printResult prints a command's result, as JSON or as the text that format makes of it.
func printResult[T any](a *App, result T, format func(render.Screen, T) string) error {
	if !a.JSON {
		_, err := fmt.Fprint(a.Out, format(render.Detect(a.Out), result))
		return err
	}
	data, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(a.Out, render.SafeJSON(data))
	return err
}

// printMessage prints a remark for the operator. With JSON output, it goes to standard error.
func (a *App) printMessage(text string) {
	out := a.remarks()
	_, _ = fmt.Fprint(out, render.Text(render.Detect(out), text))
}

func (a *App) remarks() io.Writer {
	if a.JSON {
		return a.ErrOut
	}
	return a.Out
}

// jsonLines writes a line for each value that differs from the one before.
type jsonLines[T any] struct {
	out  io.Writer
	last string
}

func (j *jsonLines[T]) write(value T) error {
	data, err := json.Marshal(value)
	if err != nil || string(data) == j.last {
		return err
	}
	j.last = string(data)
	_, err = fmt.Fprintln(j.out, render.SafeJSON(data))
	return err
}
