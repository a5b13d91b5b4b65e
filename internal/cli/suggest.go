package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/zedkube/zedkube/internal/report/plain"
)

// suggest completes a zedkube or kubectl command line, so that a copy of it reaches the same site.
func (a *App) suggest(words ...string) string {
	if a.Kubeconfig != "" {
		words = append(words, "--kubeconfig", shellWord(a.Kubeconfig))
	}
	if a.context() != "" {
		words = append(words, "--context", shellWord(a.context()))
	}
	return strings.Join(words, " ")
}

func shellWord(text string) string {
	if regexp.MustCompile(`^[\w@%+=:,./-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func nodeFlag(names []string) string { return "--node " + strings.Join(names, ",") }

// printCommand prints a remark, and below it a command to copy. That is never wrapped, or a copy could lose its --context.
func (a *App) printCommand(text, command string) {
	a.printMessage(text)
	_, _ = fmt.Fprintln(a.remarks(), "  "+plain.Line(command))
}
