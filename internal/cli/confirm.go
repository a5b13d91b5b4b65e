package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/zedkube/zedkube/internal/cli/render"
)

var errDeclined = errors.New("not confirmed, so nothing has changed")

// question asks the operator to confirm its subject, after saying what that risks.
type question struct{ subject, risk, prompt string }

// confirm succeeds only if the person at the terminal says yes to every question.
func (a *App) confirm(ctx context.Context, questions ...question) error {
	if len(questions) == 0 {
		return nil
	}
	if !a.canAsk() {
		return UsageError(questions[0].subject + " must be confirmed, and there is no terminal to ask on; add --yes")
	}
	answers := bufio.NewReader(a.In)
	for _, q := range questions {
		if yes := a.ask(ctx, answers, q); !yes {
			return errDeclined
		}
	}
	return nil
}

func (a *App) canAsk() bool {
	in, isFile := a.In.(*os.File)
	return isFile && term.IsTerminal(int(in.Fd()))
}

func (a *App) ask(ctx context.Context, answers *bufio.Reader, q question) (yes bool) {
	screen := render.Detect(a.ErrOut)
	if q.risk != "" {
		_, _ = fmt.Fprint(a.ErrOut, render.Text(screen, q.subject+": "+q.risk))
	}
	_, _ = fmt.Fprint(a.ErrOut, strings.TrimSuffix(render.Text(screen, q.prompt+" [y/N]"), "\n"), " ")
	answer := make(chan string, 1)
	go func() { // a read cannot be interrupted, and Ctrl-C must work here too
		line, _ := answers.ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		_, _ = fmt.Fprintln(a.ErrOut)
		return false
	case word := <-answer:
		return word == "y" || word == "yes"
	}
}
