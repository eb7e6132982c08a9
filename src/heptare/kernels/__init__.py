"""What an admin needs to give nodes a kernel profile, and to send jobs to those nodes."""
