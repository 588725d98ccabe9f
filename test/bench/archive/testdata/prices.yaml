currency: USD
gpuHour: {default: 2, H100: 5}
cpuHour: 0.03
