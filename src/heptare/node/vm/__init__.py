"""What the arms that are VMs share with each other, and with the guests that compare kernels."""
