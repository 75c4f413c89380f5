package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/policyd/attest"
	"example.com/policyd/server/load"
	"example.com/policyd/server/rollout"
)

// metricsHandler serves Prometheus' format.
func metricsHandler(own ...prometheus.Collector) handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(own...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrape := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) error {
		scrape.ServeHTTP(w, r)
		return nil
	}
}

func newRequestCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "policyd_requests_total", Help: "API requests, by route and by problem code or ok.",
	}, []string{"route", "outcome"})
}

// fleetCollector judges the fleet at each scrape.
type fleetCollector struct {
	replica     *replica
	rollouts    *rolloutService
	inventories *inventoryService
	limits      *load.Devices
}

// Describe sends nothing, as the series depend on the policy.
func (fleetCollector) Describe(chan<- *prometheus.Desc) {}

func (c fleetCollector) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("policyd_"+name, help, nil, labels), prometheus.GaugeValue, float64(value))
	}
	status := c.replica.statusOf(c.inventories.view())
	for _, state := range attest.States() {
		gauge("devices", "Devices in each state.", int64(status.States[state]), prometheus.Labels{"state": string(state)})
	}
	for flag, count := range map[string]int{"overdue": status.Overdue, "stale": status.Stale, "cloned": status.Cloned, "replaced": status.Replaced} {
		gauge("flagged_devices", "Devices that need attention beside their state.", int64(count), prometheus.Labels{"flag": flag})
	}
	gauge("waiting_devices", "Polls that this server holds.", int64(c.limits.Waiting()), nil)
	gauge("release", "The newest release.", status.Release, nil)
	gauge("highest_device_release", "The newest release that devices have.", status.Highest, nil)
	gauge("restored", "1 from a restore until policyctl recover.", map[bool]int64{true: 1}[status.Restore.AwaitsRelease() || status.Restore.AwaitsConfirmation()], nil)
	for part, expires := range status.Expires {
		gauge("expiry_timestamp_seconds", "When signed metadata stops admitting new policy.", expires.Unix(), prometheus.Labels{"part": part})
	}
	var phase rollout.Phase
	if status := c.rollouts.Rollout(); status != nil {
		phase = status.Phase
	}
	for _, each := range []rollout.Phase{rollout.Running, rollout.Paused, rollout.Halted, rollout.Complete, rollout.Restored} {
		gauge("rollout", "1 for the phase that the newest release's rollout is in.", map[bool]int64{true: 1}[each == phase], prometheus.Labels{"phase": string(each)})
	}
	for rule, totals := range status.Rules {
		for outcome, count := range map[string]int64{"denied": totals.Denied, "asked": totals.Asked, "logged": totals.Logged} {
			gauge("guard_matches", "Matches of each guard rule, over the active devices.", count, prometheus.Labels{"rule": rule, "outcome": outcome})
		}
	}
}
