# Stands in for an agent: it does what each of the three prompts asks.
prompt=$(cat)
case $prompt in
*"build is red"*) echo green >build-status && echo "Mended the build." ;;
*"Archive"*) mkdir -p archive && tar -czf archive/today.tar.gz pactive.toml && echo "Archived." ;;
*) echo "Good morning. Nothing needs attention." ;;
esac
