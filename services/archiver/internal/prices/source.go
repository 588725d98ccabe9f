package prices

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/config/filewatch"
	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Source has the prices that are in force. Its zero value has none.
type Source struct {
	path       string
	current    atomic.Pointer[List]
	isOutdated atomic.Bool
	// lastRead is the state of the file that was last acted on, whether it was valid or not.
	lastRead filewatch.Result
}

// Open reads a prices file. An empty path gives no prices. Its errors are usage errors.
func Open(path string) (*Source, error) {
	source := &Source{path: path}
	if path == "" {
		return source, nil
	}
	if err := source.load(filewatch.Read(path)); err != nil {
		return nil, usage.Errorf("--prices: %w", err)
	}
	return source, nil
}

// Demo returns made-up prices for the simulated cluster.
func Demo() *Source {
	source := &Source{}
	source.current.Store(&List{
		Currency: "USD",
		gpuHour:  map[string]float64{"h100-80gb": 4, defaultModel: 2},
		cpuHour:  0.03,
	})
	return source
}

// Current returns nil if there are no prices.
func (s *Source) Current() *List { return s.current.Load() }

// IsOutdated reports whether the file has changed to one that cannot be used.
func (s *Source) IsOutdated() bool { return s.isOutdated.Load() }

// Watch starts to reload the file whenever it changes, until ctx ends. If the new file cannot
// be used, the old prices stay in force.
func (s *Source) Watch(ctx context.Context, log zerolog.Logger, metrics prometheus.Registerer) {
	isBroken := promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
		Name: "taskwire_archiver_prices_file_broken",
		Help: "1 while the prices file cannot be used, and the old prices stand.",
	})
	if s.path == "" {
		return
	}

	go filewatch.Poll(ctx, s.path, func(file filewatch.Result) {
		if file.Equal(s.lastRead) {
			return
		}
		err := s.load(file)
		s.isOutdated.Store(err != nil)
		if err != nil {
			isBroken.Set(1)
			log.Error().Err(err).Msg("kept the old prices, since the new ones cannot be used")
			return
		}
		isBroken.Set(0)
		log.Info().Str("file", s.path).Msg("reloaded the prices")
	})
}

// load puts the file's prices in force, unless it is unreadable or invalid.
func (s *Source) load(file filewatch.Result) error {
	s.lastRead = file
	if file.Err != nil {
		return fmt.Errorf("%w: give the path of a YAML file of prices", file.Err)
	}
	list, err := parse(file.Content)
	if err != nil {
		return yamlfile.InFile(s.path, err)
	}
	s.current.Store(list)
	return nil
}
