package events

// Service is a Service and what stands behind it. Its lists are cut at 2,000
// items; the counts are whole.
type Service struct {
	UID  string `json:"uid"`
	Name string `json:"name"`
	// Type is Kubernetes' own, such as LoadBalancer.
	Type string `json:"type,omitempty"`
	// Available says that it has a ready endpoint, or is an ExternalName.
	Available      bool       `json:"available"`
	ReadyEndpoints int        `json:"readyEndpoints"`
	Endpoints      []Endpoint `json:"endpoints,omitempty"`
	Ports          []Port     `json:"ports,omitempty"`

	ExternalTrafficPolicy string `json:"externalTrafficPolicy,omitempty"`
	// BackendNodes are the nodes that can take its outside traffic: those with a
	// ready endpoint under policy Local, and every ready node under Cluster.
	BackendNodes     []string `json:"backendNodes,omitempty"`
	BackendNodeCount int      `json:"backendNodeCount,omitempty"`
	// LoadBalancer has the load balancer's addresses or host names.
	LoadBalancer []string `json:"loadBalancer,omitempty"`
}

// Endpoint is a ready address behind a Service.
type Endpoint struct {
	Address string `json:"address"`
	Pod     string `json:"pod,omitempty"`
	Node    string `json:"node,omitempty"`
}

// Port is one of a Service's ports.
type Port struct {
	Name     string `json:"name,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	Port     int    `json:"port"`
	NodePort int    `json:"nodePort,omitempty"`
}
