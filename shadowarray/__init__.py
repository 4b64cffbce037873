"""An Array API namespace whose chains of operations run as single fused kernels."""
