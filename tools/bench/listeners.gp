# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Cost against listeners. report.py writes the data and sets "unit".

set terminal svg size 900,360 font "sans-serif,13" background "white" noenhanced
set output "listeners.svg"
set multiplot layout 1,2

set logscale x
set xrange [0.7:1500000]
set xtics ("1" 1, "100" 100, "10,000" 10000, "1,000,000" 1000000) nomirror
set xlabel "Listeners"
set yrange [0:*]
set ytics nomirror
set ylabel "Thousands of " . unit
set offsets 0, 0, graph 0.1, 0
set border 3
set grid ytics linetype 1 linecolor "#dddddd"
set style data linespoints
set linetype 1 linecolor "#0072b2" linewidth 2 pointtype 7 pointsize 0.6
set linetype 2 linecolor "#d55e00" linewidth 2 pointtype 5 pointsize 0.6

set title "Setting up one listener, on average"
set key bottom left Left reverse
plot "listeners.dat" using 1:($2 / 1000) title "ib_cm_filter, one port", \
     "" using 1:($3 / 1000) title "rdma_cm, a port each"

set title "One connection to any of them, both ends"
unset key
plot "listeners.dat" using 1:($4 / 1000), "" using 1:($5 / 1000)

unset multiplot
