package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/zedkube/zedkube/internal/cli/render"
)

var errDeclined = errors.New("not confirmed, so nothing has changed")

// question asks about one thing, after saying what it risks.
type question struct{ about, risk, ask string }

// confirm succeeds only if the person at the terminal says yes to every question.
func confirm(cmd *cobra.Command, questions ...question) error {
	if len(questions) == 0 {
		return nil
	}
	in, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) {
		return usagef("%s must be confirmed, and there is no terminal to ask on; add --yes", questions[0].about)
	}
	out, answers := cmd.ErrOrStderr(), bufio.NewReader(in)
	for _, q := range questions {
		screen := render.Detect(out)
		if q.risk != "" {
			_, _ = fmt.Fprint(out, render.Text(screen, q.about+": "+q.risk))
		}
		_, _ = fmt.Fprint(out, strings.TrimSuffix(render.Text(screen, q.ask+" [y/N]"), "\n"), " ")
		answer := make(chan string, 1)
		go func() { // a read cannot be interrupted, and Ctrl-C must work here too
			line, _ := answers.ReadString('\n')
			answer <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case <-cmd.Context().Done():
			_, _ = fmt.Fprintln(out)
			return errDeclined
		case word := <-answer:
			if word != "y" && word != "yes" {
				return errDeclined
			}
		}
	}
	return nil
}
