package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

const billPrices = "currency: USD\ngpuHour: {H100: 5, A100: 2}\ncpuHour: 0.25\n"

// billedJob is a Job with one pod, which had 4 CPUs. Its times are hours since the start of last month.
type billedJob struct {
	name, team, model string
	gpus              int64
	from, until       time.Duration
	exitCode          int32
}

// billedJobs make this bill. The first has only 6 of its hours in the month, and the second loses its hours.
//
//	team    model  GPU-hours           CPU-hours  cost                        lost
//	vision  H100   8 * 6 + 8 * 4 = 80  40         80 * 5 + 40 * 0.25 = 410    32 * 5 + 16 * 0.25 = 164
//	speech  A100   4 * 10 = 40         40         40 * 2 + 40 * 0.25 = 90     0
//	vision  A100   2 * 5 = 10          20         10 * 2 + 20 * 0.25 = 25     0
//	speech  L4     1 * 3 = 3           12         no price; 12 * 0.25 = 3 for the CPUs
var billedJobs = []billedJob{
	{name: "early", team: "vision", model: "H100", gpus: 8, from: -4, until: 6},
	{name: "crash", team: "vision", model: "H100", gpus: 8, from: 10, until: 14, exitCode: 1},
	{name: "asr", team: "speech", model: "A100", gpus: 4, from: 100, until: 110},
	{name: "eval", team: "vision", model: "A100", gpus: 2, from: 200, until: 205},
	{name: "tiny", team: "speech", model: "L4", gpus: 1, from: 300, until: 303},
}

func TestLastMonthsBillIsTheSameInTheAPITheTerminalAndTheDownload(t *testing.T) {
	t.Parallel()
	today := time.Now().UTC()
	monthStart := time.Date(today.Year(), today.Month()-1, 1, 0, 0, 0, 0, time.UTC)
	monthEnd := monthStart.AddDate(0, 1, 0)
	since, until := monthStart.Format(time.DateOnly), monthEnd.Format(time.DateOnly)

	cluster := kube.Start(t, kube.APIOnly())
	cluster.Namespace(t, namespace)
	for _, model := range []string{"H100", "A100", "L4"} {
		addNodeOfModel(t, cluster, model)
	}
	for _, job := range billedJobs {
		job.run(t, cluster, monthStart)
	}
	pricesFile := filepath.Join(t.TempDir(), "prices.yaml")
	noError(t, os.WriteFile(pricesFile, []byte(billPrices), 0o600))
	b, origin := openPage(t,
		"--kubeconfig", cluster.Kubeconfig, "--labels", "team", "--prices", pricesFile, "--api-token", apiToken)

	awaitBillInAPI(t, origin+api.UsagePath+"?by=label:team,model&since="+since+"&until="+until)
	runUsage := func(flags ...string) *testenv.Process {
		args := []string{"usage", "--server", origin, "--token", apiToken, "--since", since, "--until", until}
		process := testenv.Start(t, append(args, flags...)...)
		if code := process.Wait(); code != 0 {
			t.Fatalf("usage %s: exit %d: %s", flags, code, process.Stderr())
		}
		return process
	}
	wantBillInTable(t, runUsage("--by", "label:team,model"))
	printed := runUsage("--by", "label:team,model", "-o", "csv").Stdout()
	wantBillInCSV(t, printed, monthStart, monthEnd)
	if said := runUsage("--by", "label:project", "-o", "csv").Stderr(); !strings.Contains(said, "--labels project") {
		t.Errorf("of a label that is not carried, usage said %q", said)
	}

	lastDay := monthEnd.AddDate(0, 0, -1).Format(time.DateOnly)
	readTheBillOnThePage(b, since, lastDay)
	if downloaded := b.download("Download CSV", "usage-"+since+"-to-"+lastDay+".csv"); downloaded != printed {
		t.Errorf("the page downloaded\n%sbut the terminal printed\n%s", downloaded, printed)
	}

	// The last day that is picked is in the window. Only "early" and "crash" ran on the first.
	b.pickDate("until", since)
	b.waitForText(".window", "From "+since+" through "+since)
	b.waitForCount("[aria-label='Requested'] tbody tr", 1)
	b.waitForText(".tile", "410.00")
}

func readTheBillOnThePage(b *browser, firstDay, lastDay string) {
	b.submitText("#token", apiToken)
	b.activate("nav a", "Usage")
	b.activate("a.tab", "Last month")
	b.waitForText(".window", "From "+firstDay+" through "+lastDay+", whole days in UTC")
	b.waitUntil(fmt.Sprintf("document.querySelector('input[name=until]').value === %q", lastDay))

	b.submitText("input[name=by]", "label:team, model")
	for _, row := range []string{
		`vision\s+H100\s+80\s+410.00\s+32\s+164.00\s+60%`,
		`speech\s+A100\s+40\s+90.00\s+0\s+0.00`,
		`vision\s+A100\s+10\s+25.00\s+0\s+0.00`,
		`speech\s+L4\s+3\s+Unpriced\s+0\s+Unpriced`,
	} {
		b.waitUntil(fmt.Sprintf("/%s/.test(document.querySelector('tbody').innerText)", row))
	}
	b.waitForText(".tile", "3 GPU-hours have no price; the rest cost 528.00")
	b.waitForText("[role=note]", "There is no price for L4")
}

func awaitBillInAPI(t *testing.T, url string) {
	t.Helper()
	const want = "vision H100 80 410 164, speech A100 40 90 0, vision A100 10 25 0, speech L4 3 unpriced, "
	testenv.Eventually(t, "the bill", func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		noError(t, err)
		request.Header.Set("Authorization", "Bearer "+apiToken)
		response, err := http.DefaultClient.Do(request)
		noError(t, err)
		defer response.Body.Close()
		var report api.Usage
		noError(t, json.NewDecoder(response.Body).Decode(&report))

		got := ""
		for _, row := range report.Items {
			cost := "unpriced"
			if row.Cost != nil {
				cost = fmt.Sprint(*row.Cost, *row.LostCost)
			}
			got += fmt.Sprintf("%s %s %v %s, ", row.Labels["team"], row.Model, row.GPUHours, cost)
		}
		if got != want {
			return fmt.Errorf("it is %s", got)
		}
		return nil
	})
}

func wantBillInTable(t *testing.T, usage *testenv.Process) {
	t.Helper()
	const want = `LABEL:TEAM MODEL GPU-HOURS CPU-HOURS LOST-GPU-HOURS LOST-CPU-HOURS WAITING-HOURS ` +
		`GOODPUT COST LOST-COST
vision H100 80.00 40.00 32.00 16.00 0.00 60.0% 410.00 164.00
speech A100 40.00 40.00 0.00 0.00 0.00 100.0% 90.00 0.00
vision A100 10.00 20.00 0.00 0.00 0.00 100.0% 25.00 0.00
speech L4 3.00 12.00 0.00 0.00 0.00 100.0% unpriced unpriced
TOTAL * 133.00 112.00 32.00 16.00 0.00 75.9% unpriced unpriced
`
	if got := regexp.MustCompile(" +").ReplaceAllString(usage.Stdout(), " "); got != want {
		t.Errorf("the terminal printed\n%swant\n%s", got, want)
	}
	for _, remark := range []string{"All the other hours cost 528.00 USD", "There is no price for L4"} {
		if !strings.Contains(usage.Stderr(), remark) {
			t.Errorf("the terminal does not say %q:\n%s", remark, usage.Stderr())
		}
	}
}

func wantBillInCSV(t *testing.T, file string, monthStart, monthEnd time.Time) {
	t.Helper()
	window := monthStart.Format(time.RFC3339) + "," + monthEnd.Format(time.RFC3339)
	want := strings.ReplaceAll(`vision,H100,80,40,32,16,0,WINDOW,0.6,0,,0,0,,,410,164,USD,0,
speech,A100,40,40,0,0,0,WINDOW,1,0,,0,0,,,90,0,USD,0,
vision,A100,10,20,0,0,0,WINDOW,1,0,,0,0,,,25,0,USD,0,
speech,L4,3,12,0,0,0,WINDOW,1,0,,0,0,,,,,USD,3,3
`, "WINDOW", window)
	if _, rows, _ := strings.Cut(file, "\n"); rows != want {
		t.Errorf("the CSV is\n%swant the rows\n%s", file, want)
	}
}

// addNodeOfModel adds a node with 8 GPUs, whose name is the model's in lower case.
func addNodeOfModel(t *testing.T, cluster *kube.Cluster, model string) {
	t.Helper()
	name := strings.ToLower(model)
	cluster.AddNode(t, name, corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")})
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {"nvidia.com/gpu.product": %q}}}`, model)
	nodes := cluster.Client.CoreV1().Nodes()
	_, err := nodes.Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	noError(t, err)
}

// run creates the Job and its pod, and reports the pod's whole life as its kubelet would have. Only the Job has the
// team's label.
func (j billedJob) run(t *testing.T, cluster *kube.Cluster, monthStart time.Time) {
	t.Helper()
	requests := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"),
		"nvidia.com/gpu":   *resource.NewQuantity(j.gpus, resource.DecimalSI),
	}
	spec := corev1.PodSpec{
		NodeName:      strings.ToLower(j.model),
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{
			{Name: "main", Image: "main", Resources: corev1.ResourceRequirements{Limits: requests}},
		},
	}
	job, err := cluster.Client.BatchV1().Jobs(namespace).Create(t.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: j.name, Labels: map[string]string{"team": j.team}},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: spec}},
	}, metav1.CreateOptions{})
	noError(t, err)

	owner := metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))
	began := metav1.NewTime(monthStart.Add(j.from * time.Hour))
	cluster.CreatePodAt(t, namespace, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: j.name, OwnerReferences: []metav1.OwnerReference{*owner}},
		Spec:       spec,
	}, began.Time)

	ended := metav1.NewTime(monthStart.Add(j.until * time.Hour))
	cluster.SetStatus(t, namespace, j.name, func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodSucceeded
		if j.exitCode != 0 {
			pod.Status.Phase = corev1.PodFailed
		}
		pod.Status.StartTime = &began
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: began},
		}
		exit := &corev1.ContainerStateTerminated{ExitCode: j.exitCode, StartedAt: began, FinishedAt: ended}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: "main", Image: "main", State: corev1.ContainerState{Terminated: exit}},
		}
	})
}

// download presses a button, and returns the file that the browser saves under a name.
func (b *browser) download(button, fileName string) string {
	b.t.Helper()
	dir := b.t.TempDir()
	b.mustCall("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": dir}, nil)
	b.activate("button", button)

	// Chromium gives the file its name once it is complete.
	var content []byte
	testenv.Eventually(b.t, "the file "+fileName, func() (err error) {
		content, err = os.ReadFile(filepath.Join(dir, fileName))
		return err
	})
	return string(content)
}

// pickDate sets a date picker as its calendar would. What must be typed depends on the browser's language.
func (b *browser) pickDate(name, date string) {
	b.t.Helper()
	const pick = `(input) => { input.value = %q; return input.dispatchEvent(new Event('change', { bubbles: true })); }`
	b.waitUntil(fmt.Sprintf("("+pick+")(document.querySelector('input[name=%s]'))", date, name))
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
