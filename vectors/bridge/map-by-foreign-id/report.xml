<testsuite name="suite">
  <testcase name="a"></testcase>
  <testcase name="b"><failure message="wrong amount"/></testcase>
</testsuite>
