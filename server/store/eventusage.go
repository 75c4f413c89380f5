package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
)

// Limits of a summary.
const (
	maxUsages      = 500
	maxLatestUsers = 100
	maxSamples     = 3
	sampledEvents  = 30
)

// counted is when an event counts in a summary. One from the future counts as of its arrival.
func (r *eventRow) counted() int64 { return min(r.happened, r.Received.UnixMilli()) }

// countMatches adds a step to the totals by rule for each match of some events.
func (b *batch) countMatches(rows []eventRow, step int64) error {
	type ruleHour struct {
		name string
		hour int64
	}
	counts := map[ruleHour]attest.RuleCount{}
	for i := range rows {
		at := rows[i].counted()
		for _, match := range rows[i].Matches {
			key := ruleHour{plainName(match.Rule), at - at%time.Hour.Milliseconds()}
			count := counts[key]
			switch match.Action {
			case event.Deny:
				count.Denied += step
			case event.Ask:
				count.Asked += step
			default:
				count.Logged += step
			}
			counts[key] = count
		}
	}
	for key, count := range counts {
		_, err := b.change(`INSERT INTO rule_counts (name, hour, denied, asked, logged) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name, hour) DO UPDATE
			SET denied = rule_counts.denied + excluded.denied, asked = rule_counts.asked + excluded.asked, logged = rule_counts.logged + excluded.logged`,
			key.name, key.hour, count.Denied, count.Asked, count.Logged)
		if err != nil {
			return err
		}
	}
	return nil
}

// noteUses records when each person last met a rule or called an MCP server, from the events of one device.
func (b *batch) noteUses(rows []eventRow) error {
	type use struct {
		topic        api.Topic
		name, person string
	}
	uses := map[use]int64{}
	for i := range rows {
		row := &rows[i]
		note := func(topic api.Topic, name string) {
			key := use{topic, plainName(name), plainName(row.Person())}
			uses[key] = max(uses[key], row.counted())
		}
		if row.Server != "" {
			note(api.TopicMCP, row.Server)
		}
		for _, match := range row.Matches {
			note(api.TopicRules, match.Rule)
		}
	}
	for key, at := range uses {
		_, err := b.change(`INSERT INTO last_uses (topic, name, device, person, happened) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (topic, name, device, person) DO UPDATE SET happened = excluded.happened WHERE last_uses.happened < excluded.happened`,
			key.topic, key.name, rows[0].Device, key.person, at)
		if err != nil {
			return err
		}
	}
	return nil
}

// Usage sums up the rules, or the MCP servers, that most devices have used. The query's time must be a whole hour.
func (s *Store) Usage(ctx context.Context, query api.SummaryQuery) ([]api.Usage, error) {
	where, args := `topic = $1 AND happened + 0 >= $2`, []any{query.Topic, millis(query.Since), maxUsages}
	if query.Name != "" {
		where, args = where+` AND name = $4`, append(args, plainName(query.Name))
	}
	// Each figure has a query of its own, so that it is read in order from an index. "+ 0" rules out the index by time.
	all, err := list(ctx, s, func(row scanner) (u api.Usage, err error) {
		err = row.Scan(&u.Name, &u.Devices, &u.Users, (*millis)(&u.Last))
		return u, err
	}, `SELECT name, devices,
		(SELECT count(DISTINCT person) FROM last_uses WHERE topic = $1 AND name = top.name AND happened + 0 >= $2),
		(SELECT max(happened) FROM last_uses WHERE topic = $1 AND name = top.name)
		FROM (SELECT name, count(DISTINCT device) AS devices FROM last_uses WHERE `+where+` GROUP BY name ORDER BY 2 DESC, 1 LIMIT $3) AS top`, args...)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b api.Usage) int { return strings.Compare(a.Name, b.Name) })
	for i := range all {
		if err := s.completeUsage(ctx, &all[i], query); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *Store) completeUsage(ctx context.Context, usage *api.Usage, query api.SummaryQuery) (err error) {
	filter := api.EventFilter{Since: query.Since, Server: usage.Name}
	if query.Topic == api.TopicRules {
		filter.Server, filter.Rule = "", usage.Name
		trend, err := s.ruleTrend(ctx, usage.Name, query.Since)
		if err != nil {
			return err
		}
		for _, hour := range trend {
			usage.Denied, usage.Asked, usage.Logged = usage.Denied+hour.Denied, usage.Asked+hour.Asked, usage.Logged+hour.Logged
		}
		if query.Name != "" {
			usage.Trend = trend
		}
	}
	if usage.Samples, err = s.samples(ctx, filter); err != nil || query.Name == "" {
		return err
	}
	usage.Latest, err = list(ctx, s, func(row scanner) (u api.UserUse, err error) {
		err = row.Scan(&u.User, &u.Device, (*millis)(&u.Last))
		return u, err
	}, `SELECT person, device, happened FROM last_uses WHERE topic = $1 AND name = $2 AND happened >= $3 ORDER BY happened DESC LIMIT $4`,
		query.Topic, usage.Name, millis(query.Since), maxLatestUsers)
	return err
}

func (s *Store) ruleTrend(ctx context.Context, name string, since time.Time) ([]api.HourCount, error) {
	return list(ctx, s, func(row scanner) (c api.HourCount, err error) {
		err = row.Scan((*millis)(&c.Hour), &c.Denied, &c.Asked, &c.Logged)
		return c, err
	}, `SELECT hour, denied, asked, logged FROM rule_counts WHERE name = $1 AND hour >= $2 AND denied + asked + logged > 0 ORDER BY hour`, name, millis(since))
}

func (s *Store) samples(ctx context.Context, filter api.EventFilter) ([]api.Event, error) {
	page, err := Decoded(s.searchTerms(ctx, api.EventQuery{EventFilter: filter, Limit: sampledEvents}, wantedTerms(filter), nil))
	samples := []api.Event{}
	for _, e := range page.Events {
		if len(samples) < maxSamples && !slices.ContainsFunc(samples, func(other api.Event) bool { return other.Subject() == e.Subject() }) {
			samples = append(samples, e)
		}
	}
	return samples, err
}
