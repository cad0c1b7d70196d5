name: words
steps:
  write:
    tasks: 2
    run: yes "to be or not to be $PLYARD_TASK_INDEX" | head -n 1000 > text
    outputs: [text]
  count:
    needs: [write]
    mapreduce: {job: wordcount, input: write, reducers: 2}
  measure:
    needs: [write]
    run: cat write/*/text | wc -l > lines
    outputs: [lines]
  report:
    needs: [count, measure]
    run: |
      echo "$(cat measure/lines) lines" > report.txt
      LC_ALL=C sort -k2,2nr -k1,1 count/part-* | head -n 3 >> report.txt
      cat report.txt
    outputs: [report.txt]
