// Package sim tests plan.Decide as a whole site of agents, in simulated time:
// with delayed watches, lost replies, crashes and dead nodes. It has only tests.
package sim
