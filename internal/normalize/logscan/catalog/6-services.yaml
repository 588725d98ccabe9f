# What a job calls over the network: DNS, object stores and model hubs.

- name: dns_failure
  contains:
    - Temporary failure in name resolution
    - Temporary failure resolving
    - EAI_AGAIN
    - server misbehaving
    - no servers could be reached
    - Timeout while contacting DNS servers
    - Could not contact DNS servers
    - Resolving timed out
  summary: 'The cluster''s DNS did not answer: ${error}'
  fault: infrastructure
  advice: Run it again, and have the cluster's DNS servers checked.
  source: getaddrinfo(3), EAI_AGAIN, and the resolvers of Go, BIND, c-ares and curl
  example: 'socket.gaierror: [Errno -3] Temporary failure in name resolution'

- name: dns_failure
  contains: [':53: ']
  match: 'lookup \S+ on \S+:53: .*(i/o timeout|connection refused)'
  summary: 'The cluster''s DNS did not answer: ${error}'
  fault: infrastructure
  advice: Run it again, and have the cluster's DNS servers checked.
  source: Go's resolver
  example: 'error: dial tcp: lookup store on 10.96.0.10:53: read udp 10.0.4.17:4012->10.96.0.10:53: i/o timeout'

- name: unknown_host
  contains:
    - Name or service not known
    - No address associated with hostname
    - Could not resolve host
    - no such host
    - UnknownHostException
    - NameResolutionError
  kind: vague
  summary: 'A host name could not be resolved in DNS: ${error}'
  advice: Check the name, and that its Service exists. If both are right, have the cluster's DNS checked.
  source: getaddrinfo(3), EAI_NONAME, and curl, Go, Java and urllib3
  example: 'curl: (6) Could not resolve host: data.example.com'

- name: clock_skew
  contains: [RequestTimeTooSkewed]
  summary: The node's clock is too far off for the object store to accept its requests
  fault: infrastructure
  advice: Run it again on another node, and have this node's time service checked.
  source: The error codes of Amazon S3
  example: 'botocore.exceptions.ClientError: An error occurred (RequestTimeTooSkewed) when calling GetObject'

- name: no_metadata_server
  contains: [Compute Engine Metadata server unavailable, Failed to retrieve http://metadata, CredentialRetrievalError]
  summary: 'The service that gives the pod its credentials did not answer: ${error}'
  advice: Check the pod's workload identity. A new node's metadata server can need a few seconds, so retry at start.
  source: google-auth, compute_engine/_metadata.py, and botocore
  example: 'google.auth.exceptions.TransportError: Failed to retrieve http://metadata.google.internal/computeMetadata'

- name: access_denied
  contains:
    - 401 Client Error
    - 403 Client Error
    - 'HTTP Error 401'
    - 'HTTP Error 403'
    - 401 Unauthorized
    - 403 Forbidden
    - GatedRepoError
    - access a gated repo
    - AccessDenied
    - '(403) when calling'
    - InvalidAccessKeyId
    - SignatureDoesNotMatch
    - ExpiredToken
    - NoCredentialsError
    - Unable to locate credentials
    - DefaultCredentialsError
    - does not have storage.
    - AuthorizationPermissionMismatch
    - ClientAuthenticationError
    - api_key not configured
    - No API key configured
    - Invalid user token
    - invalid_grant
    - password authentication failed
    - Authentication failed for
    - Permission denied (publickey
  summary: 'A service denied access, for missing or wrong credentials: ${error}'
  fault: user
  advice: Check the job's token or service account, and its permissions.
  source: HTTP 401 and 403; the error codes of Amazon S3, Cloud Storage and Azure Storage; huggingface_hub's errors
  example: 'botocore.exceptions.ClientError: An error occurred (AccessDenied) when calling the GetObject operation'

- name: not_found
  contains:
    - 404 Client Error
    - 'HTTP Error 404'
    - NoSuchKey
    - NoSuchBucket
    - '(404) when calling'
    - BlobNotFound
    - RepositoryNotFoundError
    - RevisionNotFoundError
  summary: 'An object or a repository was not found: ${error}'
  fault: user
  advice: Check its name and revision.
  source: HTTP 404; the error codes of Amazon S3 and Azure Storage; huggingface_hub's errors
  example: 'botocore.errorfactory.NoSuchKey: An error occurred (NoSuchKey) when calling the GetObject operation'

- name: rate_limited
  contains: [Too Many Requests, TooManyRequests, (SlowDown), Please reduce your request rate, RateLimitError,
    ServerBusy]
  summary: 'A service limited the rate of requests: ${error}'
  advice: Download once and share the copy, or retry with a back-off.
  source: HTTP 429, and the error codes of Amazon S3 and Azure Storage
  example: 'botocore.exceptions.ClientError: An error occurred (SlowDown) when calling the PutObject operation'

- name: service_down
  contains:
    - Server Error
    - InternalServerError
    - Service Unavailable
    - ServiceUnavailable
    - Bad Gateway
    - Gateway Timeout
    - Gateway Time-out
    - (InternalError) when calling
    - error responses
    - status code
    - status_code
    - HTTP status
    - 'HTTP Error 5'
    - returned error
    - no healthy upstream
  match: '\b50[0234]\b|\((InternalError|ServiceUnavailable)\)|no healthy upstream'
  summary: 'A service that it depends on answered with a server error: ${error}'
  fault: infrastructure
  advice: Run it again when the service is back, and retry such calls in the program.
  source: HTTP 500, 502, 503 and 504, and the error codes of Amazon S3
  example: 'requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: https://example.com/m'

- name: service_down
  contains: ['etcdserver: request timed out', 'etcdserver: leader changed', 'etcdserver: no leader']
  summary: 'The cluster''s control plane was unavailable: ${error}'
  fault: infrastructure
  advice: Run it again, and have the cluster's etcd checked.
  source: etcd, api/v3rpc/rpctypes/error.go
  example: 'Error from server: etcdserver: leader changed'

- name: instance_reclaimed
  contains: [spot instance interruption, spot termination notice, preemption notice, instance was preempted]
  except: '(?i)\bno \w+ (instance|termination|notice)|watching|listening|polling|handler'
  summary: 'The cloud announced that it takes the node away: ${error}'
  fault: infrastructure
  advice: Run it again, and save checkpoints often on such nodes.
  source: The notices of Amazon EC2 and Compute Engine, as scripts report them
  example: 'ERROR received a spot instance interruption warning, exiting'

- name: bad_certificate
  contains: [CERTIFICATE_VERIFY_FAILED, 'x509: certificate', PKIX path building failed]
  summary: 'A server''s TLS certificate was not accepted: ${error}'
  advice: Check that the image has the right CA certificates, and that the server's has not expired.
  source: OpenSSL, Go and Java
  example: 'ssl.SSLCertVerificationError: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed'

- name: connection_failed
  contains:
    - Connection refused
    - Connection reset
    - Connection timed out
    - Connection aborted
    - No route to host
    - Network is unreachable
    - Read timed out
    - ReadTimeout
    - ConnectTimeout
    - IncompleteRead
    - RemoteDisconnected
    - Max retries exceeded
    - Could not connect to the endpoint URL
    - couldn't connect to
    - Failed to connect to
    - i/o timeout
    - SSLEOFError
    - ChunkedEncodingError
    - 'curl: (18)'
    - 'curl: (28)'
  kind: vague
  summary: 'A connection to a service failed: ${error}'
  advice: Check the address, and that the service was up. If both are right, have the network checked.
  source: connect(2), and urllib3, botocore, curl and Go
  example: 'ConnectionRefusedError: [Errno 111] Connection refused'
