# Exits 0 if there is an archive from the last twelve hours.
[ -n "$(find archive/today.tar.gz -size +0 -mmin -720)" ]
