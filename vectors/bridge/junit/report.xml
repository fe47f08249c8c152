<testsuite name="suite">
  <testcase name="a"></testcase>
  <testcase name="b"><failure message="wrong amount"/></testcase>
  <testcase name="c"><skipped/></testcase>
</testsuite>
