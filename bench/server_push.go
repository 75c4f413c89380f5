//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

func init() {
	add("server-push", "the starter policy to a simulated fleet, multiplexed over HTTP/2 as behind a load balancer. "+
		"Each device signs what the agent signs, and writes no files; each distinct reply is unpacked and verified once", pushToFleet)
}

// pushCost is what a push took, from typing it until every device had attested.
type pushCost struct {
	wall, serverCPU, simulatorCPU time.Duration
	peak                          size // of the server's memory, since it started
}

func pushToFleet(r *run) {
	released := r.releasedPush()
	defer debug.SetGCPercent(debug.SetGCPercent(300)) // leaves more of the machine to the server
	floor := r.barePush()
	f := r.newPushFleet()

	disconnect := f.connect("they all connect at once")
	ours, statusTime := f.push()
	beside("a push, from typing it until all have attested", ours.wall, "c856bbf", released.wall, 0.5)
	beside("… the server's CPU", ours.serverCPU, "c856bbf", released.serverCPU, 0.5)
	beside("… the server's peak memory", ours.peak, "c856bbf", released.peak, 0.5)
	beside("… the simulator's CPU", ours.simulatorCPU, "c856bbf", released.simulatorCPU, 0)
	figure("… an admin's GET /v1/status meanwhile, median", statusTime)
	beside("the same push, beside its floor", ours.wall, "bare net/http and one signature", floor.wall, 0)
	beside("… the server's CPU", ours.serverCPU, "the same", floor.serverCPU, 0)
	beside("… the server's peak memory", ours.peak, "the same", floor.peak, 0)
	figure("the server's CPU for a revoked token, or a rollout step that moves no device", f.revokeToken())
	disconnect()

	database := f.moveToReplicas()
	defer f.connect("they all connect to two replicas on PostgreSQL")()
	databaseCPU := database()
	replicated, statusTime := f.push()
	beside("a push on two replicas and PostgreSQL", replicated.wall, "SQLite", ours.wall, 2)
	beside("… the CPU of both replicas and PostgreSQL", replicated.serverCPU+database()-databaseCPU, "SQLite", ours.serverCPU, 0)
	figure("… of that, the replicas'", replicated.serverCPU)
	beside("… the peak memory of both replicas", replicated.peak, "SQLite", ours.peak, 0)
	figure("… an admin's GET /v1/status meanwhile, median", statusTime)
}

// pushFleet is a company whose simulated devices have installed its first release.
type pushFleet struct {
	*run
	company  *rig.Company
	servers  []*rig.Server
	balancer *balancer
	devices  []*fleetsim.Device

	release, attested atomic.Int64 // the newest, and how many devices have reported it
}

func (r *run) newPushFleet() *pushFleet {
	f := &pushFleet{run: r, company: rig.New(r), balancer: r.newBalancer(*mostDevices)}
	f.servers = []*rig.Server{f.company.Server}
	f.company.Ctl("init", f.company.Policy).OK()
	f.company.Push(nil).OK()
	f.release.Store(1)
	fleet := &fleetsim.Fleet{Via: f.balancer, VerifyOnce: true, Attested: func(_ *fleetsim.Device, status attest.Status) {
		if status.Release == f.release.Load() {
			f.attested.Add(1)
		}
	}}
	f.phase(fmt.Sprintf("%d devices join", *mostDevices), func() { f.devices = r.join(f.company, fleet, *mostDevices) })
	f.phase("they install and attest", func() { r.syncAll(f.devices) })
	return f
}

// connect runs the devices, and returns once all are waiting.
func (f *pushFleet) connect(what string) (disconnect func()) {
	ctx, stop := context.WithCancel(f.Context())
	var running sync.WaitGroup
	f.phase(what, func() {
		running.Go(func() { fleetsim.Run(ctx, f.devices) })
		f.awaitWaiting()
	})
	return func() {
		stop()
		running.Wait()
	}
}

func (f *pushFleet) awaitWaiting() {
	f.await(func() bool {
		time.Sleep(time.Second) // each answer judges the whole fleet
		waiting := 0
		for _, server := range f.servers {
			waiting += server.Waiting()
		}
		return waiting == len(f.devices)
	})
}

// push also returns how long an admin waited for the status meanwhile.
func (f *pushFleet) push() (pushCost, time.Duration) {
	count, release := len(f.devices), f.release.Add(1)
	f.attested.Store(0)
	var statusTimes []time.Duration
	cost := f.costOf(f.processes(), func() {
		f.company.Push(map[string]string{"instructions/security.md": fmt.Sprintf("Never print a secret (%d).\n", release)}).OK()
		f.await(func() bool {
			if len(statusTimes) == 0 || f.attested.Load() > int64(len(statusTimes)*count/10) {
				statusTimes = append(statusTimes, timed(func() { f.company.Server.Get(api.StatusPath) }))
			}
			return f.attested.Load() == int64(count)
		})
	})
	if status := f.company.Status(); status.Reached != count || status.States[attest.Compliant] != count {
		f.Errorf("after the push: %+v", status.Status)
	}
	return cost, percentile(statusTimes, 50)
}

// revokeToken returns the server's CPU time from revoking the join token until it is idle again.
func (f *pushFleet) revokeToken() time.Duration {
	server := f.company.Server
	tokens := rig.Decode[[]api.Token](f, server.Get(api.TokensPath))
	joiner := tokens[slices.IndexFunc(tokens, func(token api.Token) bool { return token.Role == api.Joiner })]
	f.awaitIdle(server.Cmd.Process.Pid)
	return f.costOf(f.processes(), func() {
		if status, reply := server.Call(server.Token(), http.MethodDelete, api.TokensPath+"/"+joiner.ID, ""); status != http.StatusOK {
			f.Fatal(reply)
		}
		f.awaitIdle(server.Cmd.Process.Pid)
	}).serverCPU
}

// moveToReplicas returns a clock of the CPU time that PostgreSQL has used.
func (f *pushFleet) moveToReplicas() (databaseCPU func() time.Duration) {
	postgres, first := testenv.StartPostgres(f), f.company.Server
	database := postgres.NewDatabase()
	first.Stop()
	rig.Run(f, rig.Command(f, nil, "policy-server", "migrate", "--data", first.Data, "--database", database)).OK()
	postgres.SQL(database, "VACUUM ANALYZE") // as autovacuum would have by now
	postgres.SQL(database, "CHECKPOINT")
	f.Setenv("POLICY_SERVER_DATABASE", database)
	first.Restart()
	f.servers = append(f.servers, rig.StartServer(f, first.Data))
	f.balancer.spread(f.servers)
	var postmaster int
	_, err := fmt.Sscan(postgres.SQL(database, "SELECT pg_read_file('postmaster.pid')"), &postmaster)
	f.check(err)
	return func() time.Duration { return treeCPU(postmaster) }
}

func (f *pushFleet) processes() (all []*rig.Process) {
	for _, server := range f.servers {
		all = append(all, server.Process)
	}
	return all
}

// phase times a job that has no target.
func (f *pushFleet) phase(what string, job func()) {
	cost := f.costOf(f.processes(), job)
	figure(what, cost.wall)
	figure("… the server's CPU", cost.serverCPU)
}

// costOf adds up what a job costs some servers, and this process.
func (r *run) costOf(servers []*rig.Process, job func()) (cost pushCost) {
	serverCPU := func() (total time.Duration) {
		for _, server := range servers {
			total += r.cpu(server.Cmd.Process.Pid)
		}
		return total
	}
	serverBefore, ownBefore := serverCPU(), r.cpu(os.Getpid())
	cost.wall = timed(job)
	cost.serverCPU, cost.simulatorCPU = serverCPU()-serverBefore, r.cpu(os.Getpid())-ownBefore
	for _, server := range servers {
		cost.peak += memory(server.Cmd.Process.Pid, "VmHWM")
	}
	return cost
}

func (r *run) await(holds func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("the fleet did not converge")
		}
	}
}

func (r *run) join(company *rig.Company, fleet *fleetsim.Fleet, count int) []*fleetsim.Device {
	token, err := wire.ParseJoinToken(rig.ReadFile(r, company.JoinToken()))
	r.check(err)
	devices, err := fleet.Join(r.Context(), token, count, fleetsim.Laptop)
	r.check(err)
	return devices
}

// syncAll has each device install and attest once.
func (r *run) syncAll(devices []*fleetsim.Device) {
	var syncs errgroup.Group
	syncs.SetLimit(1000)
	for _, d := range devices {
		syncs.Go(func() error { return d.Sync(r.Context(), 0) })
	}
	r.check(syncs.Wait())
}
